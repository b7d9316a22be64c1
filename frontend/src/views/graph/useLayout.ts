import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { offline, staticUrl } from "../../api";
import { widthOf } from "./BoxShape";
import { roomOn } from "./camera";
import type { Size } from "./geometry";
import { arrangeInLayers } from "./layering";
import { layOut, type Layout, type Outline } from "./layout";
import type { Picture } from "./picture";

/** After this long, plain rows now are better than a fine layout later. */
const PATIENCE_MS = 1200;

export interface Drawing {
  picture: Picture;
  layout: Layout;
}

/** While a new layout is worked out, the previous picture stays, with the layout that fits it. */
export function useLayout(picture: Picture, screen: Size): Drawing | undefined {
  // Fixed when first known, so that the details panel moves no box.
  const room = useMemo(() => roomOn(screen), [screen.width > 0]);
  const outline = useMemo(() => JSON.stringify(outlineOf(picture, room)), [picture, room]);
  const [done, setDone] = useState<{ outline: string; layout: Layout }>();
  const idle = useRef<Worker | undefined>(undefined);
  const drawing = useRef<Drawing | undefined>(undefined);

  useEffect(() => {
    if (!screen.width) return;
    const request = JSON.parse(outline) as Outline;
    const worker =
      idle.current ?? new Worker(offline?.layoutWorker ?? staticUrl("layout.worker.js"));
    idle.current = undefined;
    const giveUp = () => {
      clearTimeout(timer);
      worker.terminate();
      setDone({ outline, layout: layOut(request, arrangeInLayers) });
    };
    const timer = setTimeout(giveUp, PATIENCE_MS);
    worker.onerror = giveUp;
    worker.onmessage = ({ data }: MessageEvent<Layout>) => {
      clearTimeout(timer);
      idle.current = worker;
      setDone({ outline, layout: data });
    };
    worker.postMessage(request);
    return () => {
      clearTimeout(timer);
      if (idle.current !== worker) worker.terminate();
    };
  }, [outline]);
  useEffect(() => () => idle.current?.terminate(), []);

  const known = drawing.current;
  if (done?.outline === outline && (known?.picture !== picture || known.layout !== done.layout)) {
    drawing.current = { picture, layout: done.layout };
  }
  return drawing.current;
}

function outlineOf({ boxes, links }: Picture, room: Size): Outline {
  return {
    room,
    boxes: boxes.map((box) => ({
      parent: box.parent,
      width: widthOf(box),
      footer: box.open && box.folded > 0,
    })),
    links: links.map(({ source, target, crossing }) => ({ source, target, crossing })),
  };
}
