/** Turns the wheel, drags and held keys into movement. */
import { signal } from "@preact/signals";
import { isReserved } from "../../shortcuts";
import { AXIS_HEIGHT } from "./stack";
import type { Timeline } from "./timeline";

export interface Pointer {
  x: number;
  y: number;
  clientX: number;
  clientY: number;
}

const DRAG_PIXELS = 4;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const WHEEL_LINE = 16;
const PAN_PIXELS_PER_MS = 1;
const ZOOM_PER_MS = 0.004;
/** A tap on a key moves as much as holding it for this long. */
const TAP_MS = 50;
/** By place on the keyboard, so that other layouts keep the shape. */
const MOVES: Record<string, { pan: number; zoom: number }> = {
  KeyW: { pan: 0, zoom: -1 },
  KeyS: { pan: 0, zoom: 1 },
  KeyA: { pan: -1, zoom: 0 },
  KeyD: { pan: 1, zoom: 0 },
};

/** Where the pointer rests on the canvas. `null` during a drag. */
export const hovering = signal<Pointer | null>(null);

/** Listens until the returned function is called. */
export function listen(canvas: HTMLCanvasElement, timeline: Timeline): () => void {
  const stop = new AbortController();
  listenToPointer(canvas, timeline, stop.signal);
  listenToKeys(timeline, stop.signal);
  return () => {
    stop.abort();
    hovering.value = null;
  };
}

function listenToPointer(canvas: HTMLCanvasElement, timeline: Timeline, signal: AbortSignal): void {
  const { view } = timeline;
  const on = <K extends keyof HTMLElementEventMap>(
    type: K,
    act: (event: HTMLElementEventMap[K]) => void,
  ) => canvas.addEventListener(type, act, { signal, passive: false });
  const locate = ({ clientX, clientY }: MouseEvent): Pointer => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top, clientX, clientY };
  };
  let drag: { first: Pointer; last: Pointer; measures: boolean; moved: boolean } | null = null;
  let dragged = false;

  on("wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    if (event.shiftKey) view.scroll(down || across);
    else if (Math.abs(across) > Math.abs(down)) view.pan(across);
    else view.zoom(Math.exp(down * ZOOM_PER_WHEEL_PIXEL), locate(event).x);
  });
  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    const first = locate(event);
    drag = { first, last: first, measures: event.shiftKey || first.y < AXIS_HEIGHT, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    const at = locate(event);
    hovering.value = drag ? null : at;
    if (!drag) return;
    drag.moved ||= Math.hypot(at.x - drag.first.x, at.y - drag.first.y) >= DRAG_PIXELS;
    if (!drag.moved) return;
    if (drag.measures) {
      const ends = [view.timeAt(drag.first.x), view.timeAt(at.x)];
      timeline.measured.value = { start: Math.min(...ends), end: Math.max(...ends) };
    } else {
      view.pan(drag.last.x - at.x);
      view.scroll(drag.last.y - at.y);
    }
    drag.last = at;
  });
  for (const type of ["pointerup", "pointercancel"] as const) {
    on(type, () => {
      dragged = drag?.moved ?? false;
      drag = null;
    });
  }
  on("pointerleave", () => (hovering.value = null));
  on("click", (event) => {
    if (dragged) return;
    const { x, y } = locate(event);
    const step = view.stepAt(x, y);
    if (y < AXIS_HEIGHT) timeline.measured.value = null;
    else if (y < view.headerHeight.value) {
      if (step && event.detail <= 1) timeline.fitStep(step);
    } else if (event.detail > 1) timeline.fitClicked();
    else timeline.selectAt(x, y);
  });
}

function listenToKeys({ view }: Timeline, signal: AbortSignal): void {
  const held = new Set<string>();
  let running = false;
  const move = (code: string, milliseconds: number) => {
    const { pan, zoom } = MOVES[code]!;
    view.pan(pan * PAN_PIXELS_PER_MS * milliseconds);
    if (zoom) view.zoom(Math.exp(zoom * ZOOM_PER_MS * milliseconds), hovering.peek()?.x);
  };
  const run = (before: number) =>
    requestAnimationFrame(() => {
      const now = performance.now();
      running = held.size > 0 && !signal.aborted;
      if (!running) return;
      for (const code of held) move(code, Math.min(now - before, TAP_MS));
      run(now);
    });
  const press = (event: KeyboardEvent) => {
    if (!(event.code in MOVES) || isReserved(event) || held.has(event.code)) return;
    held.add(event.code);
    move(event.code, TAP_MS);
    if (!running) run(performance.now());
    running = true;
  };
  window.addEventListener("keydown", press, { signal });
  window.addEventListener("keyup", (event) => held.delete(event.code), { signal });
  window.addEventListener("blur", () => held.clear(), { signal });
}
