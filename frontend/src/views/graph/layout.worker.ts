/** Lays a picture out with dagre, away from the page's thread. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Point } from "./geometry";
import { arrangeInLayers, GAP, type Arrange } from "./layering";
import { layOut, type Outline } from "./layout";

const arrangeWithDagre: Arrange = (sizes, arcs) => {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ nodesep: GAP.across, ranksep: GAP.down, edgesep: 10 });
  const nodes = sizes.map((size) => ({ ...size, x: 0, y: 0 }));
  nodes.forEach((node, index) => graph.setNode(String(index), node));
  const edges = arcs.map(({ from, to, weight, label }, index) => {
    const edge = { weight, ...label, labelpos: "c", points: [] as Point[] };
    graph.setEdge(String(from), String(to), edge, String(index));
    return edge;
  });
  try {
    layout(graph as Parameters<typeof layout>[0]);
  } catch {
    // dagre gives up on some graphs with parallel edges in a cycle.
    return arrangeInLayers(sizes, arcs);
  }
  return { centers: nodes, bends: edges.map((edge) => edge.points.slice(1, -1)) };
};

self.onmessage = ({ data }: MessageEvent<Outline>) => postMessage(layOut(data, arrangeWithDagre));
