/** Numbers and names as people read them. A value that was not recorded shows as a dash. */
export const MISSING = "–";

type Amount = number | null | undefined;
type Units = readonly (readonly [name: string, scale: number])[];

const TIME_UNITS: Units = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
];
const SIZE_UNITS: Units = [
  ["TiB", 2 ** 40],
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
];
const RATE_UNITS: Units = [
  ["GB/s", 1e9],
  ["MB/s", 1e6],
  ["kB/s", 1e3],
];
const FLOP_UNITS: Units = [
  ["PFLOP", 1e15],
  ["TFLOP", 1e12],
  ["GFLOP", 1e9],
  ["MFLOP", 1e6],
  ["kFLOP", 1e3],
];

const fixed = (digits: number, roundingMode: "halfEven" | "halfExpand" = "halfExpand") =>
  new Intl.NumberFormat("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode,
  });
// Sizes often end in exactly a half, and must read as they do in the server's sentences.
const ONE_DECIMAL = fixed(1, "halfEven");
const TWO_DECIMALS = fixed(2);
const COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

function scaled(value: Amount, units: Units, digits: Intl.NumberFormat, base: string): string {
  if (value == null) return MISSING;
  const unit = units.find(([, scale]) => Math.abs(value) >= scale);
  return unit ? `${digits.format(value / unit[1])} ${unit[0]}` : `${Math.round(value)} ${base}`;
}

export function formatTime(nanoseconds: Amount): string {
  return scaled(nanoseconds, TIME_UNITS, TWO_DECIMALS, "ns");
}

export function formatBytes(bytes: Amount): string {
  return scaled(bytes, SIZE_UNITS, ONE_DECIMAL, "B");
}

/** In powers of ten, as links are sold and measured. */
export function formatRate(bytesPerSecond: Amount): string {
  return scaled(bytesPerSecond, RATE_UNITS, TWO_DECIMALS, "B/s");
}

export function formatFlops(flops: Amount): string {
  return scaled(flops, FLOP_UNITS, TWO_DECIMALS, "FLOP");
}

export function formatFlopRate(flopsPerSecond: Amount): string {
  return flopsPerSecond == null ? MISSING : `${formatFlops(flopsPerSecond)}/s`;
}

/** A fraction of 1, in percent. Something small never reads as nothing. */
export function formatShare(share: Amount): string {
  if (share == null) return MISSING;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${ONE_DECIMAL.format(share * 100)}%`;
}

export function formatCount(count: Amount): string {
  return count == null ? MISSING : COUNT.format(count);
}

/** "1 step", "3 steps". */
export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Keeps a sentence of the server's from breaking between a number and its unit. */
export function withUnitsJoined(sentence: string): string {
  return sentence.replace(/(\d) (?=([nµm]?s|([KMGT]i)?B|[kMG]?B\/s|[kMGTP]?FLOP)\b)/g, "$1\u00a0");
}

/** Cuts out the middle: a long name is told apart by its two ends. */
export function shorten(name: string, limit = 80): string {
  if (name.length <= limit) return name;
  const tail = Math.floor((limit - 1) / 2);
  return `${name.slice(0, Math.max(limit - 1 - tail, 0))}…${name.slice(name.length - tail)}`;
}

/** Three or more devices of one kind, as "GPU ×8" for "GPU:0, GPU:1, …". */
export function countDevices(list: string): string {
  return list.replace(
    /([^ ,]+):\d+(?:, \1:\d+){2,}/g,
    (all, kind: string) => `${kind} ×${all.split(",").length}`,
  );
}
