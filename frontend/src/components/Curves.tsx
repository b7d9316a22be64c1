/** Counters as stepped curves on one scale. The first is filled, and the others are lines. */
import type { ComponentChildren } from "preact";
import type { Answer } from "../answers";
import { formatBytes, formatCount } from "../format";
import { cssColor, type ColorName } from "../theme";
import { Swatch } from "./marks";

export type Track = Answer<"timeline_counters">["tracks"][number];
type Curve = Track["curves"][number];

const COLORS: readonly ColorName[] = ["host", "otherCopy", "h2d", "d2h"];

export const curveColor = (index: number) => COLORS[index % COLORS.length]!;

export const peakOf = (track: Track) => Math.max(...track.curves.map((curve) => curve.peak), 1);

export function formatCounter({ unit }: Track, value: number | null): string {
  return unit === "bytes" ? formatBytes(value) : `${formatCount(value)} ${unit}`;
}

/** The highest value between two times, or `null` if none was recorded. */
export function highestBetween({ time, value }: Curve, start: number, end: number): number | null {
  const held = value.filter(
    (level, index): level is number =>
      level !== null && time[index]! <= end && time[index + 1]! > start,
  );
  return held.length ? Math.max(...held) : null;
}

/** For use inside an `<svg>`. */
export function Curves(props: {
  track: Track;
  x: (time: number) => number;
  y: (value: number) => number;
}) {
  return (
    <>
      {props.track.curves.map((curve, index) => {
        const color = cssColor(curveColor(index));
        const stretches = outline(curve, props.x, props.y);
        const floor = props.y(0);
        const area = stretches.map(({ left, steps }) => `M${left},${floor}${steps}V${floor}Z`);
        const line = stretches.map(({ left, top, steps }) => `M${left},${top}${steps}`);
        return (
          <g key={curve.name} data-curve={curve.name}>
            {index === 0 && <path d={area.join("")} style={{ fill: color, opacity: 0.3 }} />}
            <path d={line.join("")} style={{ fill: "none", stroke: color, strokeWidth: 1.25 }} />
          </g>
        );
      })}
    </>
  );
}

/** Each curve's highest value between two times, for a tooltip. */
export function Readings(props: { track: Track; start: number; end: number }): ComponentChildren {
  return props.track.curves.map((curve, index) => (
    <div key={curve.name} class="legend">
      <span>
        <Swatch color={curveColor(index)} />
        {curve.name}: {formatCounter(props.track, highestBetween(curve, props.start, props.end))}
      </span>
    </div>
  ));
}

/** One path for each stretch that was recorded. */
function outline(curve: Curve, x: (time: number) => number, y: (value: number) => number) {
  // Browsers draw wrongly at the huge coordinates of a deep zoom.
  const place = (time: number) => Math.min(Math.max(x(time), -10), 20_000).toFixed(1);
  const stretches: { left: string; top: string; steps: string }[] = [];
  curve.value.forEach((value, index) => {
    if (value === null) return;
    const top = y(value).toFixed(1);
    if (curve.value[index - 1] == null)
      stretches.push({ left: place(curve.time[index]!), top, steps: "" });
    stretches.at(-1)!.steps += `V${top}H${place(curve.time[index + 1]!)}`;
  });
  return stretches;
}
