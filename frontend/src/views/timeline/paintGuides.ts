/** Everything around the events: the axis, steps, gaps, arrows and the measured range. */
import { formatTime } from "../../format";
import { mix, textOn } from "../../theme";
import { extent, type Frame } from "./frame";
import { describeMeasured, type Measured } from "./measured";
import { BAR_HEIGHT, paintLabel } from "./paintEvents";
import type { Span, Step } from "./server";
import { AXIS_HEIGHT } from "./stack";
import { firstIndex, lengthOf, type Axis } from "./time";

export function stepName({ number, count = 1, inferred }: Step): string {
  return `Step ${number}${count > 1 ? ` (${count} steps)` : ""}${inferred ? " (inferred)" : ""}`;
}

export function paintGrid(frame: Frame, axis: Axis, top: number, bottom: number): void {
  frame.context.fillStyle = mix(frame.palette.grid, frame.palette.background, 0.4);
  for (const { time } of axis.ticks) {
    frame.context.fillRect(frame.snap(frame.x(time)), top, 1 / frame.ratio, bottom - top);
  }
}

export function paintAxis(frame: Frame, axis: Axis): void {
  const { context, palette } = frame;
  for (const { time, label } of axis.ticks) {
    const x = frame.snap(frame.x(time));
    context.fillStyle = palette.border;
    context.fillRect(x, 6, 1 / frame.ratio, AXIS_HEIGHT - 6);
    context.fillStyle = palette.muted;
    if (x + 4 + context.measureText(label).width < frame.width) context.fillText(label, x + 4, 16);
  }
}

export function paintSteps(frame: Frame, steps: readonly Step[], picked: number | null): void {
  const { context, palette, range } = frame;
  const top = AXIS_HEIGHT + 2;
  const fills = [0.35, 0.6].map((amount) => mix(palette.border, palette.background, amount));
  let reached = -Infinity;
  const first = Math.max(firstIndex(steps.length, (i) => steps[i]!.start > range.start) - 1, 0);
  for (let index = first; index < steps.length && steps[index]!.start < range.end; index++) {
    const step = steps[index]!;
    const [left, width] = extent(frame, step.start, step.end);
    const isPicked = step.number === picked;
    if (width < 0 || (left + width <= reached && !isPicked)) continue;
    reached = left + Math.max(width, 1);
    const fill = isPicked ? palette.link : fills[width > 2 ? index % 2 : 0]!;
    context.fillStyle = fill;
    context.fillRect(left, top, width > 2 ? width - 1 : width + 1, BAR_HEIGHT);
    const long = `${stepName(step)} · ${formatTime(step.time_ns)}`;
    const name = [long, stepName(step), `${step.number}`].find(
      (text) => text.length * 6 + 8 < width,
    );
    if (name) paintLabel(frame, { name, left, width, top, color: textOn(fill) });
  }
}

/** Shades the time between captures, which must not read as idle time. */
export function paintGaps(frame: Frame, captures: readonly Span[], top: number): void {
  const { range } = frame;
  const first = Math.max(
    firstIndex(captures.length, (i) => captures[i]!.start > range.start),
    1,
  );
  for (let i = first; i < captures.length && captures[i - 1]!.end < range.end; i++) {
    const gap = { start: captures[i - 1]!.end, end: captures[i]!.start };
    paintGap(frame, gap, "Not recorded", top);
  }
}

export function paintGap(frame: Frame, gap: Span, label: string, top: number): void {
  const { context, palette, height } = frame;
  const [left, width] = extent(frame, gap.start, gap.end);
  if (width < 1) return;
  context.fillStyle = mix(palette.surface, palette.grid, 0.35);
  context.fillRect(left, top, width, height - top);
  if (width < 90) return;
  context.fillStyle = palette.muted;
  context.textAlign = "center";
  context.fillText(label, left + width / 2, (top + height) / 2);
  context.fillText(formatTime(lengthOf(gap)), left + width / 2, (top + height) / 2 + 15);
  context.textAlign = "left";
}

/** A ring round one event, wide enough to find however thin the event is. */
export function paintRing(frame: Frame, event: Span, top: number, strong: boolean): void {
  const { context, palette } = frame;
  const [left, width] = extent(frame, event.start, event.end);
  if (width < 0) return;
  const grow = width < 4 ? 3 : 1;
  context.strokeStyle = palette.text;
  context.lineWidth = strong ? 2 : 1;
  const inset = context.lineWidth / 2 - 1;
  context.strokeRect(
    left - grow - inset,
    top - 1 - inset,
    width + 2 * (grow + inset),
    BAR_HEIGHT + 2 + 2 * inset,
  );
}

type Point = readonly [time: number, y: number];

export function paintArrow(frame: Frame, [fromTime, fromY]: Point, [toTime, toY]: Point): void {
  const { context, palette, width } = frame;
  const [fromX, toX] = [frame.x(fromTime), frame.x(toTime)];
  if (Math.max(fromX, toX) < 0 || Math.min(fromX, toX) > width) return;
  const near = (x: number) => Math.min(Math.max(x, -4 * width), 5 * width);
  const [x0, x1] = [near(fromX), near(toX)];
  // It leaves and arrives vertically, so that it is plain which bars it joins.
  const down = toY >= fromY ? 1 : -1;
  const [y0, tip] = [fromY + (down * BAR_HEIGHT) / 2, toY - (down * BAR_HEIGHT) / 2];
  const neck = tip - down * 6;
  const bend = down * Math.max(Math.abs(neck - y0) / 2, 8);
  context.strokeStyle = context.fillStyle = palette.text;
  context.lineWidth = 1.25;
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0, y0 + bend, x1, neck - bend, x1, neck);
  context.stroke();
  context.beginPath();
  context.moveTo(x1, tip);
  context.lineTo(x1 - 3.5, neck);
  context.lineTo(x1 + 3.5, neck);
  context.fill();
}

export function paintMeasure(frame: Frame, span: Measured): void {
  const { context, palette, height } = frame;
  const [left, width] = extent(frame, span.start, span.end);
  if (width < 0) return;
  context.fillStyle = `${palette.link}22`;
  context.fillRect(left, 0, width, height);
  context.fillStyle = palette.link;
  context.fillRect(left, 0, 1, height);
  context.fillRect(left + width, 0, 1, height);
  context.fillRect(left, 0, width, 3);
  const text = describeMeasured(span);
  const box = context.measureText(text).width + 12;
  const x = Math.min(Math.max(left + (width - box) / 2, 0), frame.width - box);
  context.fillRect(x, 3, box, AXIS_HEIGHT - 6);
  context.fillStyle = textOn(palette.link);
  context.fillText(text, x + 6, 16);
}
