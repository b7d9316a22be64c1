/** The least scale at which the text in the boxes can still be read. */
export const READABLE = 0.75;

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** `x` and `y` are its top left corner. */
export type Rect = Point & Size;

export function centerOf(rect: Rect): Point {
  return { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 };
}

export function moved<T extends Point>(point: T, by: Point): T {
  return { ...point, x: point.x + by.x, y: point.y + by.y };
}

export function enclosing(a: Rect, b: Rect): Rect {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  const width = Math.max(a.x + a.width, b.x + b.width) - x;
  return { x, y, width, height: Math.max(a.y + a.height, b.y + b.height) - y };
}

/** An SVG path that passes through every point vertically, as the flow runs. */
export function curveThrough(points: readonly Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      if (!from) return `M${x},${y}`;
      const middle = (from.y + y) / 2;
      return `C${from.x},${middle} ${x},${middle} ${x},${y}`;
    })
    .join("");
}

/** The index of the nearest point in a direction, or `undefined` if there is none. */
export function nearestToward(from: Point, direction: Point, points: readonly Point[]) {
  let best: number | undefined;
  let least = Infinity;
  points.forEach((point, index) => {
    const [dx, dy] = [point.x - from.x, point.y - from.y];
    const along = dx * direction.x + dy * direction.y;
    const cost = along + 2 * Math.abs(dx * direction.y - dy * direction.x);
    if (along > 1 && cost < least) [best, least] = [index, cost];
  });
  return best;
}
