/** The answers of the `compare` and `compare_graph` routes. Times are per step. */
import type { Diagnostic } from "../../shell/summary";

export interface Change {
  base_ns: number;
  new_ns: number;
  change_ns: number;
  change_share: number | null;
  low_ns: number | null;
  high_ns: number | null;
  significant: boolean;
}

export interface ChangeRow extends Change {
  name: string;
  type: string | null;
  status: "kept" | "added" | "removed" | "moved";
  device: string | null;
  key: string | null;
  base_key: string | null;
  base_type: string | null;
  base_device: string | null;
  matched_by: "name" | "structure" | "numbering" | null;
  estimated: boolean;
  forward: Change | null;
  backward: Change | null;
}

export interface Side {
  runs: number;
  steps: number;
}

export interface Comparison {
  step: Change;
  step_is: "step" | "run" | "rows";
  coverage: string;
  base: Side;
  new: Side;
  ledger: (Change & { part: string })[];
  diagnostics: Diagnostic[];
}

export interface ComparisonPage {
  comparison: Comparison;
  rows: ChangeRow[];
  count: number;
  counts: Record<string, number | undefined>;
  largest_ns: number;
  has_passes: boolean;
}

export interface GraphChanges {
  boxes: Record<string, { change_ns: number; significant: boolean } | undefined>;
}
