import type { RefObject } from "preact";
import { useRef, useState } from "preact/hooks";
import { useSize } from "../useSize";

/** Of the heading too. */
export const ROW_HEIGHT = 28;
const SPARE_ROWS = 10;

export interface Viewport {
  scroller: RefObject<HTMLDivElement | null>;
  /** Of the whole view, which the details panel does not change. */
  width: number;
  /** The rows to draw. */
  first: number;
  last: number;
  rowsInView: number;
  onScroll: () => void;
  /** Brings a row into view: by the shortest way if it is near, else to the middle. */
  show: (index: number) => void;
}

export function useViewport(): Viewport {
  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const width = scroller.current?.parentElement?.clientWidth ?? 0;
  const [top, setTop] = useState(0);
  const rowsInView = Math.max(Math.floor(height / ROW_HEIGHT) - 1, 1);
  const onScroll = () => setTop(Math.floor((scroller.current?.scrollTop ?? 0) / ROW_HEIGHT));
  const show = (index: number) => {
    const element = scroller.current;
    if (!element) return;
    const atTop = index * ROW_HEIGHT;
    const atBottom = atTop + 2 * ROW_HEIGHT - element.clientHeight;
    const nearest = Math.min(Math.max(element.scrollTop, atBottom), atTop);
    const isNear = Math.abs(nearest - element.scrollTop) <= ROW_HEIGHT;
    element.scrollTop = isNear ? nearest : (atTop + atBottom) / 2;
    onScroll();
  };
  const first = Math.max(top - SPARE_ROWS, 0);
  return {
    scroller,
    width,
    first,
    last: top + rowsInView + SPARE_ROWS,
    rowsInView,
    onScroll,
    show,
  };
}
