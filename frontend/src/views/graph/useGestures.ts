import type { RefObject } from "preact";
import { useEffect } from "preact/hooks";
import type { Camera } from "./camera";
import type { Point } from "./geometry";

const DRAG_THRESHOLD = 4;
const ZOOM_PER_PIXEL = 0.0015;
const PINCH_FACTOR = 6;
const LINE_PIXELS = 30;

/** Dragging pans and the wheel zooms. A drag does not end in a click. */
export function useGestures(element: RefObject<HTMLElement | null>, camera: Camera): void {
  useEffect(() => {
    const target = element.current;
    if (!target) return;
    const stop = new AbortController();
    const on = <K extends keyof HTMLElementEventMap>(
      type: K,
      handle: (event: HTMLElementEventMap[K]) => void,
    ) => target.addEventListener(type, handle, { signal: stop.signal, capture: true });
    let last: Point | undefined;
    let dragged = false;
    on("pointerdown", (event) => {
      dragged = false;
      if (event.button === 0) last = { x: event.clientX, y: event.clientY };
    });
    on("pointermove", (event) => {
      if (!last || !event.buttons) return;
      const [x, y] = [event.clientX - last.x, event.clientY - last.y];
      if (!dragged && Math.hypot(x, y) < DRAG_THRESHOLD) return;
      dragged = true;
      target.setPointerCapture(event.pointerId);
      last = { x: event.clientX, y: event.clientY };
      camera.pan(x, y);
    });
    on("pointerup", () => (last = undefined));
    on("click", (event) => dragged && event.stopPropagation());
    on("wheel", (event) => {
      event.preventDefault();
      const unit = event.deltaMode ? LINE_PIXELS : 1;
      const [across, down] = [event.deltaX * unit, event.deltaY * unit];
      if (event.shiftKey || Math.abs(across) > Math.abs(down)) return camera.pan(-across, -down);
      const { left, top } = target.getBoundingClientRect();
      const rate = ZOOM_PER_PIXEL * (event.ctrlKey && Math.abs(down) < 50 ? PINCH_FACTOR : 1);
      camera.zoom(Math.exp(-down * rate), { x: event.clientX - left, y: event.clientY - top });
    });
    return () => stop.abort();
  }, [camera]);
}
