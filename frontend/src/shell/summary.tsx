/** The run's headline figures. */
import { Estimate } from "../components/marks";
import { formatBytes, formatCount, formatShare, formatTime, plural } from "../format";
import { perStep } from "../state";
import type { RunInfo } from "./Header";

export interface Diagnostic {
  code: string;
  count: number;
  message: string;
}

interface Copies {
  count: number;
  sum_ns: number;
  bytes: number | null;
}

export interface Summary {
  steps: number;
  wall_ns: number | null;
  kernels: { count: number; sum_ns: number; busy_ns: number } | null;
  copies: Record<"h2d" | "d2h" | "d2d" | "other", Copies>;
  graph: { nodes: number; host_nodes: number; device_nodes: number; matched_share: number } | null;
  ledger: Record<string, number | null> | null;
  diagnostics: Diagnostic[];
}

/** What totals are divided by before they are shown. */
export function divisor(summary: Summary): number {
  return (perStep.value && summary.steps) || 1;
}

const COPY_NAMES = {
  h2d: "Host to device",
  d2h: "Device to host",
  d2d: "Between devices",
  other: "Other",
};

export function Figures({ summary, info }: { summary: Summary; info: RunInfo }) {
  const { steps, wall_ns, kernels, graph } = summary;
  const by = divisor(summary);
  const time = (total: number) => formatTime(total / by);
  const each = by > 1 ? " / step" : "";
  const copies = Object.entries(COPY_NAMES)
    .map(([key, name]) => ({ name, ...summary.copies[key as keyof typeof COPY_NAMES] }))
    .filter(({ count }) => count > 0);
  const describe = ({ name, count, sum_ns, bytes }: (typeof copies)[number]) =>
    `${name}: ${formatCount(count / by)} in ${time(sum_ns)}${bytes ? `, ${formatBytes(bytes / by)}` : ""}`;
  return (
    <dl class="figures">
      {steps > 0 && (
        <Figure name="Steps" value={formatCount(steps)} help="How many steps these figures cover" />
      )}
      {wall_ns ? (
        <Figure
          name={`Wall time${each}`}
          value={time(wall_ns)}
          help="The recorded time. Gaps between captures do not count"
        />
      ) : null}
      <Figure
        name={`Device busy${each}`}
        estimated={info.estimated_kernels}
        value={kernels ? time(kernels.busy_ns) : "not recorded"}
        help={
          kernels
            ? `Time during which at least one kernel ran: ${plural(kernels.count / by, "kernel")}, which sum to ${time(kernels.sum_ns)}`
            : "The profile holds no kernels: no accelerator was used, or its work was not recorded"
        }
      />
      {copies.length > 0 && (
        <Figure
          name={`Copies${each}`}
          estimated={info.estimated_copies}
          value={time(copies.reduce((sum, { sum_ns }) => sum + sum_ns, 0))}
          help={["The sum of all copies.", ...copies.map(describe)].join("\n")}
        />
      )}
      <GraphFigure graph={graph} rebuilt={info.graph_rebuilt} />
    </dl>
  );
}

function GraphFigure({ graph, rebuilt }: { graph: Summary["graph"]; rebuilt: boolean }) {
  if (!graph) return <Figure name="Graph" value="none" help="No graph came with this profile" />;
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
