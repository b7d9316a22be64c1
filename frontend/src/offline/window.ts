/** A window of the timeline, as `analysis/timeline/window.py` describes it. */
import { HIGHLIGHTED, MERGED, type WindowAnswer, type WindowRow } from "../views/timeline/server";
import { firstIndex } from "../views/timeline/time";
import { endOf, type HeldEvent } from "./events";

const LEVELS = 15;
const LABEL_LENGTH = 200;

export interface Pixels {
  start: number;
  pixelNs: number;
  count: number;
}

/** The events of a row that start in this time, or reach into it. */
export function touching(row: HeldEvent[], start: number, end: number): HeldEvent[] {
  const from = (time: number) => firstIndex(row.length, (at) => row[at]!.start_ns >= time);
  const first = from(start);
  return row.slice(first && endOf(row[first - 1]!) > start ? first - 1 : first, from(end));
}

export function drawWindow(
  rows: HeldEvent[][],
  pixels: Pixels,
  isLit: (event: HeldEvent) => boolean,
): WindowAnswer {
  const labels = new Map<string, number>();
  const labelOf = ({ name }: HeldEvent) =>
    labels.get(name) ?? labels.set(name, labels.size).size - 1;
  const drawn = rows.map((row): WindowRow => {
    const inView = touching(row, pixels.start, pixels.start + pixels.pixelNs * pixels.count);
    const bars = inView.filter((it) => it.duration_ns >= pixels.pixelNs);
    return {
      start: bars.map((it) => it.start_ns - pixels.start),
      duration: bars.map((it) => it.duration_ns),
      style: base64(bars.map((it) => it.style | (isLit(it) ? HIGHLIGHTED : 0))),
      label: bars.map(labelOf),
      ...cells(inView, pixels, isLit),
    };
  });
  const half = LABEL_LENGTH / 2;
  const shortened = (name: string) =>
    name.length > LABEL_LENGTH ? `${name.slice(0, half)}…${name.slice(-half)}` : name;
  return { rows: drawn, labels: [...labels.keys()].map(shortened) };
}

function cells(row: HeldEvent[], pixels: Pixels, isLit: (event: HeldEvent) => boolean) {
  const { start, pixelNs, count } = pixels;
  const sums = new Map<number, { longest: HeldEvent; busy: number; small: number; lit: boolean }>();
  for (const event of row) {
    const [from, to] = [event.start_ns - start, endOf(event) - start];
    const isSmall = event.duration_ns < pixelNs;
    // A pixel that a bar covers whole has no cell, so only the pixels at both ends count.
    for (const pixel of new Set(
      [from, Math.max(to - 1, from)].map((t) => Math.floor(t / pixelNs)),
    )) {
      if (pixel < 0 || pixel >= count) continue;
      const sum = sums.get(pixel) ?? { longest: event, busy: 0, small: 0, lit: false };
      const longer = event.duration_ns - sum.longest.duration_ns || event.style - sum.longest.style;
      if (longer > 0) sum.longest = event;
      sum.busy += Math.min(to, (pixel + 1) * pixelNs) - Math.max(from, pixel * pixelNs);
      sum.small += Number(isSmall);
      sum.lit ||= isSmall && isLit(event);
      sums.set(pixel, sum);
    }
  }
  const filled = [...sums].filter(([, { small }]) => small);
  const [first = 0, last = -1] = [filled[0]?.[0], filled.at(-1)?.[0]];
  const [styles, levels] = [new Uint8Array(last + 1 - first), new Uint8Array(last + 1 - first)];
  for (const [pixel, { longest, busy, small, lit }] of filled) {
    const halvings = Math.floor(Math.log2(longest.duration_ns / pixelNs));
    const length = Math.min(Math.max(halvings + LEVELS, 0), LEVELS);
    styles[pixel - first] = longest.style | (small > 1 ? MERGED : 0) | (lit ? HIGHLIGHTED : 0);
    levels[pixel - first] = (length << 4) | Math.max(Math.round((busy * LEVELS) / pixelNs), 1);
  }
  return { first_cell: first, cell_style: base64([...styles]), cell_level: base64([...levels]) };
}

function base64(bytes: number[]): string {
  return btoa(String.fromCharCode(...bytes));
}
