import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** How far down a view its last toolbar ends. */
export function useToolbarsEnd(view: RefObject<HTMLElement | null>): number {
  const [end, setEnd] = useState(0);
  useLayoutEffect(() => {
    const element = view.current!;
    const sizes = new ResizeObserver(() => {
      const last = [...element.querySelectorAll<HTMLElement>(":scope > .toolbar")].at(-1);
      setEnd(last ? last.offsetTop + last.offsetHeight : 0);
    });
    const watchParts = () => {
      sizes.disconnect();
      for (const part of element.children) sizes.observe(part);
    };
    const parts = new MutationObserver(watchParts);
    parts.observe(element, { childList: true });
    watchParts();
    return () => [sizes, parts].forEach((observer) => observer.disconnect());
  }, []);
  return end;
}
