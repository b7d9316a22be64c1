/** Keeps the canvas up to date, at most once a frame. */
import { effect, signal } from "@preact/signals";
import { selection, step } from "../../state";
import { palette } from "../../theme";
import { FONT, type Frame, type Inks } from "./frame";
import { paintRow } from "./paintEvents";
import {
  paintArrow,
  paintAxis,
  paintGap,
  paintGaps,
  paintGrid,
  paintMeasure,
  paintRing,
  paintSteps,
} from "./paintGuides";
import type { Placed, Span } from "./server";
import { axisOf, lengthOf, type Axis } from "./time";
import type { Timeline } from "./timeline";

const TICK_SPACING = 90;

export function axisFor(range: Span, width: number): Axis {
  return axisOf(range, width / TICK_SPACING);
}

/** Paints until the returned function is called. */
export function keepPainted(canvas: HTMLCanvasElement, timeline: Timeline): () => void {
  // Painting inside an effect finds out what the picture depends on. A change to any of that only
  // asks for a frame, and the frame paints anew.
  const frames = signal(0);
  let [paintedFrame, request] = [-1, 0];
  const stop = effect(() => {
    if (frames.value === paintedFrame) {
      request = requestAnimationFrame(() => frames.value++);
      return;
    }
    paintedFrame = frames.value;
    paint(canvas, timeline, timeline.inks.value);
  });
  return () => {
    stop();
    cancelAnimationFrame(request);
  };
}

function paint(canvas: HTMLCanvasElement, timeline: Timeline, inks: Inks): void {
  const { view } = timeline;
  const frame = begin(canvas, timeline);
  if (!frame) return;
  const { context, width, height } = frame;
  const [header, stack, held] = [
    view.headerHeight.value,
    view.stack.value,
    timeline.windows.held.value,
  ];
  const shift = header - view.scrollTop.value;
  const axis = axisFor(frame.range, width);

  context.fillStyle = frame.palette.background;
  context.fillRect(0, 0, width, height);
  paintGrid(frame, axis, header, height);
  for (const band of stack.bandsBetween(header - shift, height - shift)) {
    context.fillStyle = frame.palette.surface;
    if (band.isGroup) context.fillRect(0, band.top + shift, width, band.height);
    context.fillStyle = frame.palette.grid;
    context.fillRect(0, band.top + band.height + shift - 1, width, 1);
  }
  paintGaps(frame, view.outline.value.captures, header);
  for (const gap of view.outline.value.left_out ?? [])
    paintGap(frame, gap, "Not in this report", header);

  let marks = 0;
  for (const row of view.rows()) {
    const events = held?.rows.get(row);
    if (held && events) marks += paintRow(frame, held, events, stack.topOf(row)! + shift, inks);
  }
  const ringed = paintFocus(frame, timeline, shift);

  context.fillStyle = frame.palette.background;
  context.fillRect(0, 0, width, header);
  context.fillStyle = frame.palette.border;
  context.fillRect(0, header - 1, width, 1);
  paintAxis(frame, axis);
  paintSteps(frame, view.steps.value, step.value);
  if (timeline.measured.value) paintMeasure(frame, timeline.measured.value);

  // Until the next window comes, the marks are those of the highlight before.
  const current = held?.subject === timeline.subject.value;
  canvas.dataset.selectedKey = selection.value?.key ?? "";
  canvas.dataset.selectedCount = String(Math.max(current ? marks : 0, Number(ringed)));
  canvas.dataset.arrowCount = String(timeline.focus.value?.links.length ?? 0);
  canvas.ariaBusy = String(!current && view.rows().length > 0);
}

function begin(canvas: HTMLCanvasElement, { view }: Timeline): Frame | null {
  const [range, { width, height }] = [view.range.value, view.size.value];
  const context = canvas.getContext("2d");
  if (!context || !range || width <= 0 || height <= 0) return null;
  const ratio = devicePixelRatio;
  const [columns, lines] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== columns || canvas.height !== lines) {
    Object.assign(canvas, { width: columns, height: lines });
  }
  Object.assign(canvas.style, { width: `${columns / ratio}px`, height: `${lines / ratio}px` });
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.font = FONT;
  context.imageSmoothingEnabled = false;
  const scale = width / lengthOf(range);
  return {
    context,
    palette: palette.value,
    range,
    width,
    height,
    ratio,
    x: (time) => (time - range.start) * scale,
    snap: (position) => Math.round(position * ratio) / ratio,
  };
}

/** Rings the selected event and draws its arrows. Returns whether that event is in view. */
function paintFocus(frame: Frame, timeline: Timeline, shift: number): boolean {
  const stack = timeline.view.stack.value;
  const ring = (event: Placed, strong: boolean) => {
    const top = stack.topOf(event.row);
    if (top !== undefined) paintRing(frame, event, top + shift, strong);
  };
  for (const { source, target } of timeline.focus.value?.links ?? []) {
    if (source.row === null || target.row === null) continue;
    ring(source, false);
    ring(target, false);
    paintArrow(
      frame,
      [
        Math.max(source.start, Math.min((source.start + source.end) / 2, target.start)),
        stack.middleOf(source.row) + shift,
      ],
      [target.start, stack.middleOf(target.row) + shift],
    );
  }
  const event = timeline.current.value;
  if (!event || event.row === null) return false;
  ring(event, true);
  const inRange = event.end >= frame.range.start && event.start <= frame.range.end;
  return inRange && timeline.view.rows().includes(event.row);
}
