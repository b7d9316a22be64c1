import {
  formatBytes,
  formatCount,
  formatRate,
  formatShare,
  formatTime,
  MISSING,
} from "../../format";

/** As the server describes it. */
export interface Column {
  field: string;
  title: string;
  unit: "text" | "count" | "ns" | "bytes" | "share" | "bytes/s" | "ratio";
  description: string;
}

const FORMATS: Record<Column["unit"], (value: number) => string> = {
  text: String,
  count: formatCount,
  ns: formatTime,
  bytes: formatBytes,
  share: formatShare,
  "bytes/s": formatRate,
  ratio: (value) => `${formatCount(value)}×`,
};

export function formatValue({ unit }: Column, value: unknown): string {
  if (typeof value === "number") return FORMATS[unit](value);
  return typeof value === "string" ? value : MISSING;
}
