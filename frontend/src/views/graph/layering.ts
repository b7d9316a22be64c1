/** How one scope's children are arranged, and the plain way to do it when dagre cannot. */
import type { Point, Size } from "./geometry";

export interface Arc {
  from: number;
  to: number;
  weight: number;
  label?: Size;
}

export interface Arrangement {
  centers: Point[];
  /** By arc: the points between its ends. */
  bends: Point[][];
  /** By arc: where a label goes, if not halfway. */
  labels?: Point[];
}

export type Arrange = (sizes: readonly Size[], arcs: readonly Arc[]) => Arrangement;

export const GAP = { across: 14, down: 20 };
const LABELLED_GAP = 24;

/** Rows by the longest path. Children come in the order of the flow, so other arcs are loops. */
export const arrangeInLayers: Arrange = (sizes, arcs) => {
  const layerOf = sizes.map(() => 0);
  for (const { from, to } of arcs.toSorted((a, b) => a.from - b.from)) {
    if (from < to) layerOf[to] = Math.max(layerOf[to]!, layerOf[from]! + 1);
  }
  const layers: number[][] = [];
  layerOf.forEach((layer, index) => (layers[layer] ??= []).push(index));
  const gap = GAP.down + (arcs.some((arc) => arc.label) ? LABELLED_GAP : 0);
  const centers: Point[] = [];
  let top = 0;
  for (const members of layers) {
    const height = Math.max(...members.map((index) => sizes[index]!.height));
    let left = -members.reduce((sum, index) => sum + sizes[index]!.width + GAP.across, 0) / 2;
    for (const index of members) {
      centers[index] = { x: left + sizes[index]!.width / 2, y: top + height / 2 };
      left += sizes[index]!.width + GAP.across;
    }
    top += height + gap;
  }
  const bends = arcs.map(({ from, to, label }) => {
    const [start, end] = [centers[from]!, centers[to]!];
    const y = (start.y + end.y + (sizes[from]!.height - sizes[to]!.height) / 2) / 2;
    return label ? [{ x: (start.x + end.x) / 2, y }] : [];
  });
  return { centers, bends };
};
