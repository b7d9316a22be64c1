/** Lays a picture out with dagre, away from the page's thread. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Point } from "./geometry";
import { arrangeInLayers, GAP, type Arc, type Arrange } from "./layering";
import { layOut, type Outline } from "./layout";

const arrangeWithDagre: Arrange = (sizes, arcs) => {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ nodesep: GAP.across, ranksep: GAP.down, edgesep: 10 });
  const nodes = sizes.map((size) => ({ ...size, x: 0, y: 0 }));
  nodes.forEach((node, index) => graph.setNode(String(index), node));
  // Left to itself, dagre may break a cycle so that the backward pass comes before the forward.
  const turned = arcs.map(({ from, to }) => from > to && reaches(arcs, to, from));
  const edges = arcs.map(({ from, to, weight, label }, index) => {
    if (turned[index]) [from, to] = [to, from];
    const edge = { weight, ...label, labelpos: "c", points: [] as Point[] };
    graph.setEdge(String(from), String(to), edge, String(index));
    return edge;
  });
  try {
    layout(graph as Parameters<typeof layout>[0]);
  } catch {
    // dagre gives up on some graphs with parallel edges.
    return arrangeInLayers(sizes, arcs);
  }
  const bends = edges.map(({ points }, index) =>
    (turned[index] ? points.toReversed() : points).slice(1, -1),
  );
  return { centers: nodes, bends };
};

function reaches(arcs: readonly Arc[], start: number, goal: number): boolean {
  const seen = new Set([start]);
  for (const node of seen) for (const { from, to } of arcs) if (from === node) seen.add(to);
  return seen.has(goal);
}

self.onmessage = ({ data }: MessageEvent<Outline>) => postMessage(layOut(data, arrangeWithDagre));
