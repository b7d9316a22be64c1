/** Says which graph this is, and how far it can be trusted. */
import { formatShare, plural } from "../../format";
import type { Picture } from "./picture";

const STAGES: Record<string, readonly [name: string, explanation: string]> = {
  executed: ["Graph as executed", "After fusion and placement: the nodes that really ran."],
  optimized: ["Graph as optimized", "After the framework's optimizer, before placement."],
  defined: ["Graph as defined", "Fused nodes show the type that ran."],
  rebuilt: [
    "Graph rebuilt from the timings",
    "Its edges come from the inputs that the timed nodes name, so untimed nodes are missing.",
  ],
};

const HIERARCHY = [
  "Only the scopes of what ran, no edges",
  "To see the edges, record the graph with the profile, or put it in the same folder.",
] as const;

export function Provenance({ picture }: { picture: Picture }) {
  const { stage, matched_share, mismatch, nodes } = picture;
  const [name, explanation] = STAGES[stage ?? ""] ?? HIERARCHY;
  const found = `${formatShare(matched_share)} of the time found its node`;
  return (
    <span class="graph-provenance" title={explanation}>
      {mismatch && <strong>The stored graph is wrong ({found}). </strong>}
      {name}, {plural(nodes, "node")}
      {matched_share !== null && !mismatch && `. ${found}`}
    </span>
  );
}
