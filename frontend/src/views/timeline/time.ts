/** Arithmetic on the visible range, and the marks of its axis. */
import type { Span } from "./server";

const SHORTEST_NS = 20;
const PADDING = 0.02;
const UNITS = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
] as const;

export const lengthOf = (span: Span) => span.end - span.start;

export function around(center: number, length: number): Span {
  return { start: center - length / 2, end: center + length / 2 };
}

export function covering(spans: readonly Span[]): Span {
  return spans.reduce(
    (all, span) => ({ start: Math.min(all.start, span.start), end: Math.max(all.end, span.end) }),
    { start: Infinity, end: -Infinity },
  );
}

export function padded(span: Span, share = PADDING): Span {
  return around(
    (span.start + span.end) / 2,
    Math.max(lengthOf(span) * (1 + 2 * share), SHORTEST_NS),
  );
}

/** Keeps its length where it can, so that panning stops at the ends and does not zoom. */
export function confined(span: Span, limits: Span): Span {
  const length = Math.min(lengthOf(span), lengthOf(limits));
  const start = Math.min(Math.max(span.start, limits.start), limits.end - length);
  return { start, end: start + length };
}

/** The time at `anchor`, a fraction of the width, stays where it is. */
export function zoomed(span: Span, factor: number, anchor: number): Span {
  const length = Math.max(lengthOf(span) * factor, SHORTEST_NS);
  const start = span.start + (lengthOf(span) - length) * anchor;
  return { start, end: start + length };
}

export function formatSpan(span: Span): string {
  return `${Math.round(span.start)}_${Math.round(span.end)}`;
}

export function parseSpan(text: string): Span | null {
  const [start = NaN, end = NaN] = /^-?\d{1,18}_-?\d{1,18}$/.test(text)
    ? text.split("_").map(Number)
    : [];
  return start < end ? { start, end } : null;
}

/** The first index at which `reached` holds, given that it holds from there on. */
export function firstIndex(count: number, reached: (index: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export interface Axis {
  /** What the labels count from, where whole times would be too long to read. Else empty. */
  base: string;
  ticks: { time: number; label: string }[];
}

export function axisOf(span: Span, mostTicks: number): Axis {
  const least = Math.max(lengthOf(span) / Math.max(mostTicks, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const [unit, scale] = unitOf(step * 10);
  const coarse = scale * 1000;
  const base = unit === "s" ? 0 : Math.max(Math.floor(span.start / coarse), 0) * coarse;
  const digits = step < scale ? 1 : 0;
  const ticks = [];
  for (let index = Math.ceil(span.start / step); index * step <= span.end; index++) {
    const value = ((index * step - base) / scale).toFixed(digits);
    ticks.push({ time: index * step + 0, label: `${base ? "+" : ""}${value} ${unit}` });
  }
  return { base: base ? exactTime(base) : "", ticks };
}

/** With every digit: two moments of a long run may differ only in the last. */
export function exactTime(nanoseconds: number): string {
  const [unit, scale] = unitOf(nanoseconds);
  return `${(nanoseconds / scale).toLocaleString("en-US", { maximumFractionDigits: 9 })} ${unit}`;
}

function unitOf(nanoseconds: number) {
  return UNITS.find(([, scale]) => Math.abs(nanoseconds) >= scale) ?? UNITS[3];
}
