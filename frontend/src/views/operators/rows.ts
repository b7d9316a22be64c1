import type { Answer } from "../../answers";
import type { Part } from "../../components/TimeBar";
import type { Column } from "../../components/table/columns";

export type OperatorRow = OperatorPage["rows"][number] & Record<string, unknown>;

export type OperatorPage = Answer<"ops">;

export const PREFETCH =
  "It prepares input in the background. The step waits for it only where the ledger shows Input.";

/** The columns that add up to a row's total. */
export const PARTS = ["host_self_ns", "outside_ns", "device_busy_ns", "copy_ns"];

/** The times of a row, or of a box of the graph. */
type Times = Pick<
  OperatorRow,
  "host_self_ns" | "device_busy_ns" | "copy_ns" | "h2d_ns" | "d2h_ns"
> & {
  outside_ns?: number | null;
  total_ns: number | null;
};

/** What the bar of one of a row's columns is made of. Most columns have none. */
export function partsOf(row: Times, field = "total_ns"): Part[] {
  const { h2d_ns, d2h_ns, copy_ns } = row;
  if (field === "host_self_ns") return [["host", row.host_self_ns]];
  if (field === "outside_ns") return [["border", row.outside_ns ?? null]];
  if (field === "device_busy_ns") return [["device", row.device_busy_ns]];
  if (field === "copy_ns") {
    // Means per step leave a rounding error.
    const other = copy_ns && Math.floor(copy_ns - (h2d_ns ?? 0) - (d2h_ns ?? 0));
    return [
      ["h2d", h2d_ns],
      ["d2h", d2h_ns],
      ["otherCopy", other && Math.max(other, 0)],
    ];
  }
  if (field !== "total_ns") return [];
  const parts = PARTS.flatMap((part) => partsOf(row, part));
  // A report that names no device has a total without parts.
  return parts.some(([, value]) => value !== null) ? parts : [["waiting", row.total_ns]];
}

/** Whether this value of the row rests on an estimated duration. */
export function isEstimated(row: OperatorRow, { field, unit }: Column): boolean {
  if (field === "saving_ns") return row[field] !== null;
  return row.estimated && row[field] !== null && (unit === "ns" || field === "share");
}
