/** A tall flow wraps into columns, as text does, since screens are wider than they are tall. */
import { moved, READABLE, type Point, type Rect, type Size } from "./geometry";
import { GAP, type Arc, type Arrangement } from "./layering";

/** A plain chain of this many boxes wraps even where it would fit, to leave room for others. */
const LONG_CHAIN = 7;
const [CHAIN_ROWS, CHAIN_COLUMNS] = [4, 4];
const MOST_COLUMNS = 6;
/** A column may end only where so few edges go on. */
const MOST_CUT = 3;
/** How much larger the picture must get for more columns to be worth their detours. */
const WORTH = 1.3;
const GUTTER = 30;
const LANE = 4;

/** The rows between two places where a column may end. */
interface Stretch {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** Wraps into the fewest columns that suit the room. `boxes` are where `whole` puts them. */
export function wrapped(
  whole: Arrangement,
  boxes: readonly Rect[],
  arcs: readonly Arc[],
  room: Size,
): Arrangement {
  const stretches = stretchesOf(whole, boxes, arcs);
  const isChain = stretches.length === boxes.length && arcs.length === whole.centers.length - 1;
  const isLong = isChain && boxes.length >= LONG_CHAIN;
  const fewest = isLong ? Math.min(Math.ceil(boxes.length / CHAIN_ROWS), CHAIN_COLUMNS) : 1;
  const scaleOf = (columns: Stretch[]) =>
    Math.min(
      room.width / columns.reduce((sum, { left, right }) => sum + right - left + GUTTER, -GUTTER),
      room.height / Math.max(...columns.map(({ top, bottom }) => bottom - top)),
      1 / READABLE,
    );
  const isBetter = (scale: number, before: number) =>
    scale > before * WORTH || (before < 1 && scale >= 1);
  const columns = waysToFill(stretches).reduce((best, way) =>
    best.length < fewest || isBetter(scaleOf(way), scaleOf(best)) ? way : best,
  );
  return columns.length > 1 ? placedIn(columns, whole, arcs) : whole;
}

function stretchesOf(
  { centers, bends }: Arrangement,
  boxes: readonly Rect[],
  arcs: readonly Arc[],
): Stretch[] {
  const mayEndAt = (y: number) => {
    const isAbove = (end: number) => centers[end]!.y < y;
    const cut = arcs.filter(({ from, to, weight }) => weight && isAbove(from) !== isAbove(to));
    return cut.length <= MOST_CUT && cut.every(({ from }) => isAbove(from));
  };
  const stretches: Stretch[] = [];
  for (const { x, y, width, height } of boxes.toSorted((a, b) => a.y - b.y)) {
    const box = { top: y, bottom: y + height, left: x, right: x + width };
    const last = stretches.at(-1);
    if (!last || (box.top > last.bottom && mayEndAt(box.top))) stretches.push(box);
    else Object.assign(last, joined(last, box));
  }
  arcs.forEach(({ weight, label }, index) => {
    const reach = (label?.width ?? 0) / 2;
    for (const bend of weight ? bends[index]! : []) {
      const stretch = stretches[placeOf(bend, stretches)]!;
      stretch.left = Math.min(stretch.left, bend.x - reach);
      stretch.right = Math.max(stretch.right, bend.x + reach);
    }
  });
  // The gap beneath a stretch belongs to it, with any label in it.
  stretches.slice(1).forEach(({ top }, index) => (stretches[index]!.bottom = top - GAP.down));
  return stretches;
}

const joined = (a: Stretch, b: Stretch): Stretch => ({
  top: Math.min(a.top, b.top),
  bottom: Math.max(a.bottom, b.bottom),
  left: Math.min(a.left, b.left),
  right: Math.max(a.right, b.right),
});

const placeOf = ({ y }: Point, stretches: Stretch[]) =>
  Math.max(
    stretches.findLastIndex(({ top }) => top <= y),
    0,
  );

/** For each number of columns, from one up, the lowest way to fill them. */
function waysToFill(stretches: Stretch[]): Stretch[][] {
  const ways = new Map<number, Stretch[]>();
  for (let limit = stretches.at(-1)!.bottom - stretches[0]!.top; limit > GAP.down; limit *= 0.96) {
    const columns = [stretches[0]!];
    for (const next of stretches.slice(1)) {
      if (next.bottom - columns.at(-1)!.top > limit) columns.push(next);
      else columns.push(joined(columns.pop()!, next));
    }
    if (columns.length > MOST_COLUMNS) break;
    ways.set(columns.length, columns);
  }
  return [...ways.values()];
}

function placedIn(
  columns: Stretch[],
  { centers, bends }: Arrangement,
  arcs: readonly Arc[],
): Arrangement {
  const shifts: Point[] = [];
  let start = 0;
  for (const { top, left, right } of columns) {
    shifts.push({ x: start - left, y: -top });
    start += right - left + GUTTER;
  }
  const place = (point: Point) => moved(point, shifts[placeOf(point, columns)]!);
  const passed = columns.map(() => 0);
  /** The way from the foot of one column to the head of a later one. */
  const detour = (from: Point, to: Point): Point[] => {
    const index = placeOf(from, columns);
    if (placeOf(to, columns) === index) return [];
    const lane = LANE * passed[index]!++;
    const foot = moved({ x: columns[index]!.right, y: columns[index]!.bottom }, shifts[index]!);
    const [gutter, below] = [foot.x + GUTTER / 2 - lane, foot.y + GAP.down / 2 + lane];
    const above = -GAP.down / 2 - lane;
    return [
      { x: place(from).x, y: below },
      { x: gutter, y: below },
      { x: gutter, y: above },
      { x: place(to).x, y: above },
    ];
  };
  return {
    centers: centers.map(place),
    bends: arcs.map(({ from, to, weight }, index) => {
      const path = weight ? [centers[from]!, ...bends[index]!, centers[to]!] : [];
      return path
        .slice(1)
        .flatMap((next, at) => [...detour(path[at]!, next), place(next)])
        .slice(0, -1);
    }),
    labels: bends.map((points, index) =>
      place(points[points.length >> 1] ?? centers[arcs[index]!.from]!),
    ),
  };
}
