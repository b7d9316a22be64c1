/** Places nested boxes one open group at a time, from the inside out. */
import { BORDER, bundlesOf, type Bundle, type Wire } from "./bundles";
import { wrapped } from "./columns";
import { centerOf, moved, READABLE, type Point, type Rect, type Size } from "./geometry";
import { GAP, type Arc, type Arrange, type Arrangement } from "./layering";
import type { Crossing } from "./picture";

/** All that a layout depends on. Each box comes after the one that holds it, level by level. */
export interface Outline {
  boxes: { parent: number | null; width: number; footer: boolean }[];
  links: Wire[];
  /** What the screen shows at a readable scale. */
  room: Size;
}

export interface Route {
  points: Point[];
  links: number[];
  crossing: Crossing | null;
  /** False where it goes on inside a group, or outside. */
  arrow: boolean;
  label?: Point;
}

export interface Layout {
  rects: Rect[];
  routes: Route[];
  /** The links that are not drawn all the way. */
  lost: Set<number>;
}

export const BOX_HEIGHT = 40;
export const HEADER = 30;
const FOOTER = 14;
const PADDING = 12;
const LABEL: Size = { width: 150, height: 18 };
const PORT: Size = { width: 2, height: 1 };

/** A group's size, and within it its routes and the places where edges pass its border. */
interface Interior extends Size {
  routes: Route[];
  ports: Map<string, number>;
}

export function layOut({ boxes, links, room }: Outline, arrange: Arrange): Layout {
  const lost = new Set<number>();
  const bundles = bundlesOf(
    boxes.map((box) => box.parent),
    links,
    lost,
  );
  const rects = boxes.map(({ width }) => ({ x: 0, y: 0, width, height: BOX_HEIGHT }));
  const children = boxes.map((): number[] => []);
  boxes.forEach(({ parent }, index) => parent !== null && children[parent]!.push(index));
  const depths: number[] = [];
  for (const { parent } of boxes) depths.push(parent === null ? 0 : depths[parent]! + 1);
  const interiors = new Map<number, Interior>();
  for (let group = boxes.length - 1; group >= 0; group--) {
    if (!children[group]!.length) continue;
    const margins = { top: group ? HEADER : 0, footer: boxes[group]!.footer ? FOOTER : 0 };
    const inside = {
      width: Math.max(room.width - depths[group]! * 2 * PADDING, room.width / 2),
      height: Math.max(room.height - depths[group]! * (HEADER + PADDING), room.height / 2),
    };
    const least = boxes[group]!.width;
    const context = { rects, interiors, arrange, least, room: inside, ...margins };
    const interior = layOutGroup(children[group]!, bundles.get(group) ?? [], context);
    interiors.set(group, interior);
    Object.assign(rects[group]!, { width: interior.width, height: interior.height });
  }
  boxes.forEach(({ parent }, index) => {
    if (parent !== null) rects[index] = moved(rects[index]!, rects[parent]!);
  });
  const routes = [...interiors].flatMap(([group, interior]) =>
    interior.routes.map((route) => ({
      ...route,
      points: route.points.map((point) => moved(point, rects[group]!)),
      label: route.label && moved(route.label, rects[group]!),
    })),
  );
  return { rects, routes, lost };
}

interface Context {
  rects: Rect[];
  interiors: Map<number, Interior>;
  arrange: Arrange;
  /** The width that the group's title needs. */
  least: number;
  /** What the frames around the group leave of the screen. */
  room: Size;
  top: number;
  footer: number;
}

const portOf = (side: "in" | "out", bundle: Bundle) => `${side} ${bundle.crossing}`;
const isInner = ({ from, to }: Bundle) => from !== BORDER && to !== BORDER;

function layOutGroup(children: number[], bundles: Bundle[], context: Context): Interior {
  const { rects, top, footer } = context;
  const linked = new Set(bundles.flatMap(({ from, to }) => [from, to]));
  const wired = children.filter((child) => linked.has(child));
  const { bends, labels, ports, extent } = arrangeWired(wired, bundles, context);
  const apart = children.filter((child) => !linked.has(child)).map((child) => rects[child]!);
  const content = shelve(apart, extent, context.room.width * READABLE);
  const width = Math.max(content.width + 2 * PADDING, context.least);
  const gathers = bundles.filter(({ to }) => to === BORDER).length > 1;
  const height = top + content.height + PADDING + (gathers ? FOOTER : footer);
  const shift = { x: (width - content.width) / 2, y: top };
  for (const child of children) rects[child] = moved(rects[child]!, shift);
  for (const [name, x] of ports) ports.set(name, x + shift.x);

  const routes = bundles.map((bundle, index): Route => {
    const { from, to, crossing, links } = bundle;
    const between = bends[index]!.map((point) => moved(point, shift));
    const rises =
      isInner(bundle) && (between[0] ?? centerOf(rects[to]!)).y < centerOf(rects[from]!).y;
    const end = (box: number, side: "in" | "out", toward?: Point): Point => {
      if (box === BORDER) {
        const opposite = side === "in" ? "out" : "in";
        return { x: ports.get(portOf(opposite, bundle))!, y: side === "in" ? height : 0 };
      }
      const rect = rects[box]!;
      const port = rises ? undefined : context.interiors.get(box)?.ports.get(portOf(side, bundle));
      const x = port === undefined ? facing(rect, toward) : rect.x + port;
      return { x, y: rect.y + ((side === "out") !== rises ? rect.height : 0) };
    };
    const points = [end(from, "out", between[0]), ...between, end(to, "in", between.at(-1))];
    const goesOn = to === BORDER || context.interiors.get(to)?.ports.has(portOf("in", bundle));
    const middle = labels ? moved(labels[index]!, shift) : middleOf(points);
    const label = crossing && isInner(bundle) ? middle : undefined;
    // A lone bend only makes a short edge wobble.
    if (between.length === 1 && !label) points.splice(1, 1);
    return { points, links, crossing, arrow: rises || !goesOn, label };
  });
  return { width, height, routes, ports };
}

/** Sets the children's places, counted from the corner of the room that they take. */
function arrangeWired(wired: number[], bundles: Bundle[], context: Context) {
  const { rects, interiors, arrange, room } = context;
  const portsOn = (side: "in" | "out", end: "from" | "to") => [
    ...new Set(bundles.filter((it) => it[end] === BORDER).map((it) => portOf(side, it))),
  ];
  const [entries, exits] = [portsOn("in", "from"), portsOn("out", "to")];
  const members = [...entries, ...wired, ...exits];
  const place = new Map(members.map((member, index) => [member, index]));
  const arcs: Arc[] = bundles.map((bundle) => ({
    from: place.get(bundle.from === BORDER ? portOf("in", bundle) : bundle.from)!,
    to: place.get(bundle.to === BORDER ? portOf("out", bundle) : bundle.to)!,
    weight: bundle.crossing ? 3 : 1,
    label: bundle.crossing && isInner(bundle) ? LABEL : undefined,
  }));
  // Unseen arcs hold the ports above and below everything else.
  const tie = (from: string | number, to: string | number) =>
    arcs.push({ from: place.get(from)!, to: place.get(to)!, weight: 0 });
  const joined = (port: string, end: "from" | "to", side: "in" | "out") =>
    new Set(bundles.filter((it) => isInner(it) || portOf(side, it) === port).map((it) => it[end]));
  for (const port of entries) {
    const fed = joined(port, "to", "in");
    for (const child of wired) if (!fed.has(child)) tie(port, child);
  }
  for (const port of exits) {
    const feeding = joined(port, "from", "out");
    for (const child of wired) if (!feeding.has(child)) tie(child, port);
  }
  // A group is lined up by its ports, not by its middle, so that the flow runs straight.
  const offCenter = (child: number) => {
    const ports = [...(interiors.get(child)?.ports.values() ?? [])];
    const mean = ports.reduce((sum, x) => sum + x, 0) / ports.length;
    return ports.length ? rects[child]!.width / 2 - mean : 0;
  };
  const sizes = members.map((member) =>
    typeof member === "string"
      ? PORT
      : { ...rects[member]!, width: rects[member]!.width + 2 * Math.abs(offCenter(member)) },
  );
  const around = ({ x, y }: Point, { width, height }: Size): Rect => ({
    x: x - width / 2,
    y: y - height / 2,
    width,
    height,
  });
  const boxesIn = ({ centers }: Arrangement) =>
    wired.map((child) =>
      around(moved(centers[place.get(child)!]!, { x: offCenter(child), y: 0 }), rects[child]!),
    );
  const tall = wired.length ? arrange(sizes, arcs) : undefined;
  const arranged = tall ? wrapped(tall, boxesIn(tall), arcs, room) : { centers: [], bends: [] };
  const centerAt = (member: string | number) => arranged.centers[place.get(member)!]!;
  const boxes = boxesIn(arranged);
  const lines = bundles.flatMap((_, index) =>
    arranged.bends[index]!.map((bend) =>
      around(bend, (!arranged.labels && arcs[index]!.label) || PORT),
    ),
  );
  const marks = [...entries, ...exits].map((port) => around(centerAt(port), PORT));
  const [left, right] = span([...boxes, ...lines, ...marks], "x", "width");
  const turns = bundles.flatMap((it, index) => (isInner(it) ? arranged.bends[index]! : []));
  const [top, bottom] = span([...boxes, ...turns.map((it) => around(it, PORT))], "y", "height");
  const origin = { x: -left, y: -top };
  wired.forEach((child, index) => (rects[child] = moved(boxes[index]!, origin)));
  return {
    bends: arranged.bends.map((points) => points.map((point) => moved(point, origin))),
    labels: arranged.labels?.map((point) => moved(point, origin)),
    ports: new Map([...entries, ...exits].map((port) => [port, centerAt(port).x - left])),
    extent: { width: right - left, height: bottom - top },
  };
}

/** Puts boxes that have no edges in rows, beside those that have. Returns the room for all. */
function shelve(apart: Rect[], wired: Size, widest: number): Size {
  const area = apart.reduce((sum, { width, height }) => sum + width * (height + GAP.across), 0);
  const room = wired.height ? Math.min(area / wired.height, widest) : widest;
  const left = wired.width ? wired.width + 2 * GAP.across : 0;
  const whole = { ...wired };
  let [x, y, rowHeight] = [0, 0, 0];
  for (const rect of apart) {
    if (x && x + rect.width > room) [x, y, rowHeight] = [0, y + rowHeight + GAP.across / 2, 0];
    Object.assign(rect, { x: left + x, y });
    whole.width = Math.max(whole.width, left + x + rect.width);
    whole.height = Math.max(whole.height, y + rect.height);
    x += rect.width + GAP.across / 2;
    rowHeight = Math.max(rowHeight, rect.height);
  }
  return whole;
}

function span(rects: Rect[], start: "x" | "y", length: "width" | "height"): [number, number] {
  if (!rects.length) return [0, 0];
  return rects.reduce(
    ([low, high], rect) => [Math.min(low, rect[start]), Math.max(high, rect[start] + rect[length])],
    [Infinity, -Infinity],
  );
}

/** Where an edge meets a box: as near to its next point as the box's middle part allows. */
function facing(rect: Rect, toward?: Point): number {
  const [middle, reach] = [centerOf(rect).x, rect.width / 2 - 24];
  return Math.min(Math.max(toward?.x ?? middle, middle - reach), middle + reach);
}

function middleOf(points: Point[]): Point {
  const half = (points.length - 1) / 2;
  const [before, after] = [points[Math.floor(half)]!, points[Math.ceil(half)]!];
  return { x: (before.x + after.x) / 2, y: (before.y + after.y) / 2 };
}
