export interface Scale {
  /** Where a value lies, from 0 at the low end to 1 at the high end. */
  place: (value: number) => number;
  ticks: number[];
}

/** Covers `low` to `high`, and ends on round numbers. */
export function roundScale(low: number, high: number, mostSteps: number): Scale {
  const least = (high - low || Math.abs(high) / 10 || 1) / mostSteps;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return {
    place: (value) => (value / step - first) / steps,
    ticks: Array.from({ length: steps + 1 }, (_, index) => (first + index) * step),
  };
}

export function extent(values: readonly number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}
