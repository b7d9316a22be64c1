/** The lines between the boxes, and the labels of those that cross between host and device. */
import { formatBytes } from "../../format";
import { centerOf, curveThrough, type Point } from "./geometry";
import type { Route } from "./layout";
import type { Link } from "./picture";
import type { Drawing } from "./useLayout";

const ARROW = 6;

/** `lit` picks the links to bring out. Those that the layout left out are then drawn directly. */
export function Edges({ drawing, lit }: { drawing: Drawing; lit: (link: Link) => boolean }) {
  const { links } = drawing.picture;
  const { rects, routes, lost } = drawing.layout;
  const direct = [...lost]
    .filter((link) => lit(links[link]!))
    .map((link): Route => {
      const [from, to] = [rects[links[link]!.source]!, rects[links[link]!.target]!];
      const start = { x: centerOf(from).x, y: from.y + from.height };
      const points = [start, { x: centerOf(to).x, y: to.y }];
      return { points, links: [link], crossing: null, arrow: true };
    });
  const line = (route: Route, index: number, isLit: boolean) => {
    const isControl = route.links.every((link) => links[link]!.control);
    const classes = ["graph-edge", route.crossing, isControl && "control", isLit && "lit"];
    return (
      <g key={index} class={classes.filter(Boolean).join(" ")}>
        <path d={curveThrough(route.points)} />
        {route.arrow && <polygon points={arrowhead(route.points, route.crossing ? 1.4 : 1)} />}
      </g>
    );
  };
  const isLit = (route: Route) => route.links.some((it) => !lost.has(it) && lit(links[it]!));
  return (
    <>
      <svg class="graph-edges" aria-hidden="true">
        {routes.map((route, index) => line(route, index, isLit(route)))}
        <g class="direct">{direct.map((route, index) => line(route, index, true))}</g>
      </svg>
      {routes.map(
        ({ label, crossing, links: carried }, index) =>
          label && (
            <span
              key={index}
              class={`graph-copy ${crossing}`}
              style={{ left: `${label.x}px`, top: `${label.y}px` }}
            >
              {crossing === "h2d" ? "to device" : "to host"},{" "}
              {sizeOf(carried.flatMap((link) => links[link]!.copies))}
            </span>
          ),
      )}
    </>
  );
}

function sizeOf(copies: Link["copies"]): string {
  const sizes = [...new Map(copies).values()];
  const known = sizes.filter((size) => size !== null);
  if (!known.length) return "size unknown";
  const sum = formatBytes(known.reduce((total, size) => total + size));
  return known.length < sizes.length ? `over ${sum}` : sum;
}

function arrowhead(points: readonly Point[], scale: number): string {
  const [before, { x, y }] = points.slice(-2) as [Point, Point];
  const back = y - Math.sign(y - before.y || 1) * ARROW * scale;
  const half = (ARROW * scale) / 1.7;
  return `${x},${y} ${x - half},${back} ${x + half},${back}`;
}
