import type { Part } from "../../components/TimeBar";
import type { Column } from "../../components/table/columns";
import type { Page } from "../../components/table/usePages";
import type { Grouping } from "../../state";
import type { ColorName } from "../../theme";

export interface OperatorRow {
  [field: string]: unknown;
  by: Grouping;
  key: string;
  name: string;
  type: string | null;
  device: string | null;
  calls: number;
  host_self_ns: number | null;
  device_busy_ns: number | null;
  copy_ns: number | null;
  total_ns: number;
  share: number;
  estimated: boolean;
  depth: number;
  children: number;
}

export interface OperatorPage extends Page<OperatorRow> {
  columns: Column[];
  maxima: Record<string, number>;
  devices: string[];
  revealed: number | null;
  opened: string[];
}

/** The columns that add up to a row's total. */
export const PART_COLORS: Record<string, ColorName> = {
  host_self_ns: "host",
  device_busy_ns: "device",
  copy_ns: "otherCopy",
};

/** A report that names no device has a total without parts. */
export function partsOf(row: OperatorRow): Part[] {
  const parts = Object.entries(PART_COLORS).map(([field, color]): Part => [
    color,
    row[field] as number | null,
  ]);
  return parts.some(([, value]) => value !== null) ? parts : [["waiting", row.total_ns]];
}

/** Whether this value of the row rests on an estimated duration. */
export function isEstimated(row: OperatorRow, { field, unit }: Column): boolean {
  return row.estimated && row[field] !== null && (unit === "ns" || field === "share");
}
