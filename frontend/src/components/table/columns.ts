import type { Answer } from "../../answers";
import {
  formatBytes,
  formatCount,
  formatFlopRate,
  formatFlops,
  formatRate,
  formatShare,
  formatTime,
  MISSING,
} from "../../format";

/** As the server describes it. */
export type Column = Answer<"ops">["columns"][number];

const FORMATS: Record<Column["unit"], (value: number) => string> = {
  text: String,
  count: formatCount,
  ns: formatTime,
  bytes: formatBytes,
  share: formatShare,
  "bytes/s": formatRate,
  flops: formatFlops,
  "flops/s": formatFlopRate,
  ratio: (value) => `${formatCount(value)}×`,
};

export function formatValue({ unit }: Column, value: unknown): string {
  if (typeof value === "number") return FORMATS[unit](value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "string" ? value : MISSING;
}
