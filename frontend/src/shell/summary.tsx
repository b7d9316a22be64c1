/** The run's headline figures. */
import type { RunInfo, Summary } from "../answers";
import { useQuery } from "../api";
import { Estimate } from "../components/marks";
import { COPIES, type Direction } from "../copies";
import { formatBytes, formatCount, formatShare, formatTime, plural } from "../format";
import { perStep, rank, step, warmUp } from "../state";

/** What totals are divided by before they are shown. */
export function divisor(summary: Summary): number {
  return (perStep.value && summary.steps) || 1;
}

export function Figures({ summary, info }: { summary: Summary; info: RunInfo }) {
  const { steps, wall_ns, kernels, graph } = summary;
  const by = divisor(summary);
  // Wall time is the ranks' mean, so the sums beside it must be too.
  const ranks = rank.value === null ? info.ranks.length || 1 : 1;
  const each = by > 1 ? " / step" : "";
  const perRank = ranks > 1 ? " / rank" : "";
  const mean = (total: number) => total / by / ranks;
  const time = (total: number) => formatTime(mean(total));
  const copies = Object.entries(COPIES)
    .map(([key, { label }]) => ({ name: label, ...summary.copies[key as Direction] }))
    .filter(({ count }) => count > 0);
  const describe = ({ name, count, sum_ns, bytes }: (typeof copies)[number]) =>
    `${name}: ${formatCount(mean(count))} in ${time(sum_ns)}${bytes ? `, ${formatBytes(mean(bytes))}` : ""}`;
  return (
    <>
      {steps > 0 && (
        <Figure name="Steps" value={formatCount(steps)} help="How many steps these figures cover" />
      )}
      {steps > 1 && by === 1 && Boolean(wall_ns) && <StepFigure info={info} />}
      {wall_ns ? (
        <Figure
          name={`Wall time${each}`}
          value={formatTime(wall_ns / by)}
          help="The recorded time. Gaps between captures do not count"
        />
      ) : null}
      {(kernels !== null || Boolean(wall_ns)) && (
        <Figure
          name={`Device busy${each}${perRank}`}
          estimated={info.estimated_kernels}
          value={kernels ? time(kernels.busy_ns) : "not recorded"}
          help={
            kernels
              ? `Time during which at least one kernel ran: ${plural(mean(kernels.count), "kernel")}, which sum to ${time(kernels.sum_ns)}. Collectives and an engine’s semaphore waits count too`
              : "The profile holds no kernels: no accelerator was used, or its work was not recorded"
          }
        />
      )}
      {copies.length > 0 && (
        <Figure
          name={`Copies${each}${perRank}`}
          estimated={info.estimated_copies}
          value={time(copies.reduce((sum, { sum_ns }) => sum + sum_ns, 0))}
          help={["The sum of all copies.", ...copies.map(describe)].join("\n")}
        />
      )}
      <HardwareFigures />
      <GraphFigure graph={graph} rebuilt={info.graph_rebuilt} />
    </>
  );
}

/** With a figure for less of the time than this, the share would say little. */
const LEAST_COUNTED = 0.5;

/** The accelerators' model, and the run's share of their peak FLOP/s. */
function HardwareFigures() {
  const { data } = useQuery("hardware", { per_step: perStep.value });
  if (!data) return null;
  const models = Object.entries(data.models).map(([model, count]) =>
    count > 1 ? `${count} × ${model}` : model,
  );
  const { peak_share } = data.usage;
  const counted = data.usage.counted_share ?? 0;
  return (
    <>
      {models.length > 0 && (
        <Figure
          name="Device"
          value={models.join(", ").replace(/ \(.*?\)/g, "")}
          estimated={models.some((model) => model.includes("(by its"))}
          help={models.join("\n")}
        />
      )}
      {peak_share !== null && counted >= LEAST_COUNTED && (
        <Figure
          name="Of peak FLOP/s"
          value={`${counted < 0.99 ? "≥ " : ""}${formatShare(peak_share)}`}
          help={`The operators’ FLOPs, as a share of what the devices could do in the wall time. ${formatShare(counted)} of the kernels’ time has a figure`}
        />
      )}
    </>
  );
}

function StepFigure({ info }: { info: RunInfo }) {
  const counted = info.steps.filter(({ number, warm_up }) =>
    step.value === null ? warmUp.value || !warm_up : number === step.value,
  );
  const isEstimated = counted.some(({ inferred, estimated }) => inferred || estimated);
  const sum = (field: "span_ns" | "count") => counted.reduce((total, it) => total + it[field], 0);
  return (
    <Figure
      name="Mean step"
      value={formatTime(sum("span_ns") / sum("count"))}
      estimated={isEstimated}
      help={`How often a step is finished, with the time between marks and the device’s work${info.ranks.length > 1 ? ", on its slowest rank" : ""}`}
    />
  );
}

function GraphFigure({ graph, rebuilt }: { graph: Summary["graph"]; rebuilt: boolean }) {
  if (!graph) return null;
  const nodes = `The graph has ${plural(graph.nodes, "node")}; ${formatCount(graph.host_nodes)} were timed on the host and ${formatCount(graph.device_nodes)} on a device`;
  // A graph that was made from the timings matches them whole, which says nothing.
  return rebuilt && graph.matched_share >= 0.5 ? (
    <Figure
      name="Graph"
      value="rebuilt"
      help={`Its edges were rebuilt from the profile’s labels. ${nodes}`}
    />
  ) : (
    <Figure
      name="Graph match"
      value={formatShare(graph.matched_share)}
      help={`The share of operator time that found its node. ${nodes}`}
    />
  );
}

function Figure(props: { name: string; value: string; help: string; estimated?: boolean }) {
  const { name, value, help, estimated } = props;
  return (
    <div title={help}>
      <dt>{name}</dt>
      <dd>
        {estimated && <Estimate />}
        {value}
      </dd>
    </div>
  );
}
