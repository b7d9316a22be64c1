/** Where things lie on the roofline, whose axes are both logarithmic. */
import type { Answer } from "../../answers";
import { extent, type Scale } from "../../components/scale";

export type Roofline = Answer<"roofline">;
export type Row = Roofline["rows"][number];
export type Point = Row & { intensity: number; flops_per_s: number };

export interface Ceiling {
  label: string;
  peak: number;
  bandwidth: number | null;
}

const MOST_POINTS = 1000;

/** A row that only moves data has no place on the plot. The longest come first. */
export function pointsOf(rows: readonly Row[]): Point[] {
  return rows
    .filter((row): row is Point => Boolean(row.intensity && row.flops_per_s))
    .slice(0, MOST_POINTS);
}

/** One for each different peak of each device. */
export function ceilingsOf(roofs: Roofline["roofs"]): Ceiling[] {
  return roofs.flatMap(({ flops_per_s, bytes_per_s, model, device }) => {
    const peaks = Object.entries(flops_per_s);
    return [...new Set(Object.values(flops_per_s))].map((peak) => {
      const precisions = peaks.filter(([, own]) => own === peak).map(([name]) => name);
      const owner = roofs.length > 1 ? `${model || device}, ` : "";
      return { label: owner + precisions.join(", "), peak, bandwidth: bytes_per_s };
    });
  });
}

/** Covers the values with some room, and has a tick at powers of ten. */
export function logScale(
  values: readonly number[],
  mostTicks: number,
): Scale & { ends: [number, number] } {
  const [least, most] = extent(values.map(Math.log10));
  const [low, high] = [least - 0.5, most + 0.5];
  const first = Math.ceil(low);
  const every = Math.ceil((high - low) / mostTicks);
  const count = Math.floor((high - first) / every) + 1;
  return {
    place: (value) => (Math.log10(value) - low) / (high - low),
    ticks: Array.from({ length: count }, (_, index) => 10 ** (first + index * every)),
    ends: [10 ** low, 10 ** high],
  };
}
