/** What the painters of one frame share. They work in CSS pixels, snapped to the screen's own. */
import { FONT_FAMILY, mix, textOn, type Palette } from "../../theme";
import { categoryOf } from "./categories";
import type { Span } from "./server";

export const FONT = `11px ${FONT_FAMILY}`;
/** How far what is not highlighted fades towards the background. */
const FADE = 0.3;

export interface Frame {
  context: CanvasRenderingContext2D;
  palette: Palette;
  range: Span;
  width: number;
  height: number;
  /** The screen's pixels to one of CSS. */
  ratio: number;
  x: (time: number) => number;
  snap: (position: number) => number;
}

export interface Ink {
  fill: string;
  text: string;
}

/** By the number of the kind. */
export interface Inks {
  highlighted: Ink[];
  plain: Ink[];
}

export function inksOf(kinds: readonly string[], palette: Palette, fade: boolean): Inks {
  const inks = (amount: number) =>
    kinds.map((kind) => {
      const fill = mix(categoryOf(kind).color(palette), palette.background, amount);
      return { fill, text: textOn(fill) };
    });
  return { highlighted: inks(0), plain: inks(fade ? FADE : 0) };
}

/** Left and width of a span, cut off just outside the canvas, where coordinates stay small. */
export function extent(frame: Frame, start: number, end: number): [left: number, width: number] {
  const left = frame.snap(Math.max(frame.x(start), -8));
  return [left, frame.snap(Math.min(frame.x(end), frame.width + 8)) - left];
}

const hatches = new Map<string, CanvasPattern | null>();

/** Diagonal lines, to fill with. */
export function hatch({ context, ratio }: Frame, color: string): CanvasPattern | string {
  const key = `${color} ${ratio}`;
  if (!hatches.has(key)) {
    const size = Math.round(7 * ratio);
    const tile = new OffscreenCanvas(size, size);
    const pen = tile.getContext("2d")!;
    pen.strokeStyle = color;
    pen.lineWidth = 1.5 * ratio;
    for (const shift of [-size, 0, size]) {
      pen.moveTo(shift - 1, size + 1);
      pen.lineTo(shift + size + 1, -1);
    }
    pen.stroke();
    const pattern = context.createPattern(tile, "repeat");
    pattern?.setTransform(new DOMMatrix().scale(1 / ratio));
    hatches.set(key, pattern);
  }
  return hatches.get(key) ?? color;
}
