/** Paints one row: cells for the events under a pixel, then bars for the rest. */
import { CELL_HEIGHT, cellsOf } from "./cells";
import { extent, hatch, type Frame, type Inks } from "./frame";
import { fitLabel } from "./labels";
import { ESTIMATED, HIGHLIGHTED, KIND } from "./server";
import { ROW_HEIGHT } from "./stack";
import { firstIndex } from "./time";
import type { Held, HeldRow } from "./windows";

export const BAR_HEIGHT = ROW_HEIGHT - 1;
const LABEL_WIDTH = 26;
const LABEL_INSET = 4;
/** A highlighted event is drawn at least this wide. */
const MARK_WIDTH = 2;

/** Returns how many highlighted marks it drew. Events that share pixels make one mark. */
export function paintRow(frame: Frame, held: Held, row: HeldRow, top: number, inks: Inks): number {
  const { context, palette } = frame;
  const marks: [left: number, width: number][] = [];
  if (row.cellLevel.length) {
    const { image, runs } = cellsOf(row, inks);
    const timeOf = (cell: number) => held.start + (row.firstCell + cell) * held.pixelNs;
    const cellAt = (time: number) => (time - timeOf(0)) / held.pixelNs;
    const first = Math.max(Math.floor(cellAt(frame.range.start)), 0);
    const past = Math.min(Math.ceil(cellAt(frame.range.end)), image.width);
    if (first < past) {
      const left = frame.x(timeOf(first));
      const width = frame.x(timeOf(past)) - left;
      context.drawImage(image, first, 0, past - first, CELL_HEIGHT, left, top, width, BAR_HEIGHT);
    }
    for (const [from, to] of runs) {
      if (to > first && from < past) marks.push(extent(frame, timeOf(from), timeOf(to)));
    }
  }
  const outlined = paintBars(frame, held, row, top, inks);
  context.fillStyle = context.strokeStyle = palette.selection;
  context.lineWidth = 1.5;
  for (const [left, width] of [...marks, ...outlined.filter(([, width]) => width < 4)]) {
    context.fillRect(left, top, Math.max(width, MARK_WIDTH), BAR_HEIGHT);
  }
  for (const [left, width] of outlined) {
    if (width >= 4) context.strokeRect(left + 0.75, top + 0.75, width - 1.5, BAR_HEIGHT - 1.5);
  }
  return marks.length + outlined.length;
}

/** Returns the extents of the highlighted bars. */
function paintBars(frame: Frame, held: Held, row: HeldRow, top: number, inks: Inks) {
  const { context, range, ratio } = frame;
  const { start, duration, style, label } = row;
  const highlighted: [left: number, width: number][] = [];
  const texts: Parameters<typeof paintLabel>[1][] = [];
  const ends: number[] = [];
  let fill = "";
  let index = firstIndex(start.length, (i) => held.start + start[i]! + duration[i]! > range.start);
  for (; index < start.length && held.start + start[index]! < range.end; index++) {
    const begins = held.start + start[index]!;
    const [left, whole] = extent(frame, begins, begins + duration[index]!);
    const width = Math.max(whole, 1 / ratio);
    if (width > 2) ends.push(left + width);
    const bits = style[index]!;
    const ink = (bits & HIGHLIGHTED ? inks.highlighted : inks.plain)[bits & KIND]!;
    if (ink.fill !== fill) context.fillStyle = fill = ink.fill;
    context.fillRect(left, top, width, BAR_HEIGHT);
    if (bits & ESTIMATED) {
      context.fillStyle = hatch(frame, ink.text === "#000000" ? "#ffffff90" : "#00000070");
      context.fillRect(left, top, width, BAR_HEIGHT);
      fill = "";
    }
    if (bits & HIGHLIGHTED) highlighted.push([left, width]);
    const name = width >= LABEL_WIDTH ? held.labels[label[index]!] : undefined;
    if (name) texts.push({ name, left, width, top, color: ink.text });
  }
  // A hairline closes each bar, or neighbours of one kind would read as one event.
  context.fillStyle = `${frame.palette.background}c0`;
  for (const end of ends) context.fillRect(end - 1 / ratio, top, 1 / ratio, BAR_HEIGHT);
  for (const text of texts) paintLabel(frame, text);
  return highlighted;
}

const characterWidths = new Map<string, number>();

export function paintLabel(
  { context, width: canvasWidth }: Frame,
  bar: { name: string; left: number; width: number; top: number; color: string },
): void {
  const left = Math.max(bar.left, 0) + LABEL_INSET;
  const room = Math.min(bar.left + bar.width, canvasWidth) - left - LABEL_INSET / 2;
  let character = characterWidths.get(bar.name);
  if (character === undefined) {
    if (characterWidths.size > 20_000) characterWidths.clear();
    character = context.measureText(bar.name).width / bar.name.length;
    characterWidths.set(bar.name, character);
  }
  // The ellipsis and capitals are wider than the mean. What still does not fit is squeezed.
  const fits = character * bar.name.length <= room;
  const text = fits ? bar.name : fitLabel(bar.name, Math.floor(room / character / 1.08 - 0.5));
  context.fillStyle = bar.color;
  if (text) context.fillText(text, left, bar.top + BAR_HEIGHT / 2 + 4, room);
}
