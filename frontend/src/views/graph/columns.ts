/** A long chain wraps into columns, as text does, since screens are wider than they are tall. */
import type { Point, Size } from "./geometry";
import { GAP, type Arc, type Arrangement } from "./layering";

const SHORTEST = 7;
const ROWS = 4;
const MOST_COLUMNS = 4;
const GUTTER = 30;

/** `undefined` unless the arcs make one long chain. `isBox` tells boxes from the ports at its ends. */
export function arrangeInColumns(
  sizes: readonly Size[],
  arcs: readonly Arc[],
  isBox: (index: number) => boolean,
): Arrangement | undefined {
  const next = new Map(arcs.map(({ from, to }) => [from, to]));
  const fed = new Set(next.values());
  const chain = [sizes.findIndex((_, index) => !fed.has(index))];
  while (next.has(chain.at(-1)!) && chain.length <= sizes.length) {
    chain.push(next.get(chain.at(-1)!)!);
  }
  const boxes = chain.filter(isBox);
  const isChain = chain.length === sizes.length && arcs.length === sizes.length - 1;
  if (!isChain || boxes.length < SHORTEST || arcs.some((arc) => arc.label)) return undefined;

  const count = Math.min(Math.ceil(boxes.length / ROWS), MOST_COLUMNS);
  const rows = Math.ceil(boxes.length / count);
  const centers: Point[] = [];
  const gutterAfter = new Map<number, number>();
  for (let first = 0, left = 0; first < boxes.length; first += rows) {
    const column = boxes.slice(first, first + rows);
    const width = Math.max(...column.map((box) => sizes[box]!.width));
    let top = 0;
    for (const box of column) {
      centers[box] = { x: left + width / 2, y: top + sizes[box]!.height / 2 };
      top += sizes[box]!.height + GAP.down;
    }
    gutterAfter.set(column.at(-1)!, left + width + GUTTER / 2);
    left += width + GUTTER;
  }
  centers[chain[0]!] ??= centers[boxes[0]!]!;
  centers[chain.at(-1)!] ??= centers[boxes.at(-1)!]!;
  const bends = arcs.map(({ from, to }) => {
    const gutter = gutterAfter.get(from);
    if (gutter === undefined || !isBox(to)) return [];
    const [below, above] = [centers[from]!.y + (sizes[from]!.height + GAP.down) / 2, -GAP.down / 2];
    return [
      { x: centers[from]!.x, y: below },
      { x: gutter, y: below },
      { x: gutter, y: above },
      { x: centers[to]!.x, y: above },
    ];
  });
  return { centers, bends };
}
