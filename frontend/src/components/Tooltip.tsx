import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import "./Tooltip.css";

const GAP = 14;

/** Floats beside a point, given as `clientX` and `clientY`, and stays inside the window. */
export function Tooltip({ x, y, children }: { x: number; y: number; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    const { offsetWidth, offsetHeight, style } = box.current;
    style.left = `${place(x, offsetWidth, innerWidth)}px`;
    style.top = `${place(y, offsetHeight, innerHeight)}px`;
  });
  return (
    <div ref={box} class="tooltip" role="tooltip">
      {children}
    </div>
  );
}

function place(point: number, size: number, room: number): number {
  return point + GAP + size <= room ? point + GAP : Math.max(point - GAP - size, 0);
}
