/** One placement: its predicted times, its schedule and its graph. */
import { Loading } from "../../components/states";
import { formatBytes, plural } from "../../format";
import { byDevice } from "../graph/colorings";
import { GraphCanvas } from "../graph/GraphCanvas";
import type { Box, Picture } from "../graph/picture";
import { Estimated } from "./Estimated";
import { Gantt, RESOURCES } from "./Gantt";
import type { Prediction } from "./types";

interface Props {
  title: string;
  prediction: Prediction;
  span: number;
  picture: Picture | undefined;
  picked: string | undefined;
  visit: unknown;
  onPick: (box: Box) => void;
  onToggle: (box: Box) => void;
}

export function Placement({ title, prediction, span, picture, picked, ...graph }: Props) {
  const { latency_ns, period_ns, bottleneck, calls, call_ns, transfer_bytes } = prediction;
  return (
    <section class="plan-placement" aria-label={title}>
      <h3>
        {title} <Estimated time={latency_ns} /> <span class="muted">per step</span>
      </h3>
      <div class="muted" title="The time between results when independent requests overlap">
        Pipelined <Estimated time={period_ns} />, limited by: {RESOURCES[bottleneck]}
      </div>
      <div class="muted">
        {call_ns > 0 && `${plural(calls, "offload call")}, `}
        {transfer_bytes
          ? `${formatBytes(transfer_bytes)} copied`
          : "No tensor of the graph is copied"}
      </div>
      <Gantt label={`${title} schedule`} bars={prediction.schedule} span={span} />
      {picture ? (
        <GraphCanvas
          label={`${title} placement`}
          picture={picture}
          paint={byDevice().paint}
          isSelected={(box) => box.id === picked}
          emphasis={(box) => (!box.open && box.selected ? "marked" : undefined)}
          {...graph}
        />
      ) : (
        <Loading />
      )}
    </section>
  );
}
