/** The answer of the `ranks` route. */
import type { Column } from "../../components/table/columns";
import type { LedgerTimes } from "../../ledger";
import { rank } from "../../state";

export interface RankRow {
  rank: number;
  steps: number;
  wall_ns: number;
  collective_ns: number;
  own_ns: number;
  ledger: LedgerTimes;
  excess_ns: number | null;
  straggler: boolean;
  /** Why its recording cannot be compared, if so. */
  incomplete: string | null;
}

export interface OperatorSpread {
  name: string;
  min_rank: number;
  median_ns: number;
  max_ns: number;
  max_rank: number;
  communicates: boolean;
  estimated: boolean;
  /** In the order of the ranks' rows. Null where it was not recorded. */
  total_ns: (number | null)[];
}

export interface Ranks {
  rows: RankRow[];
  stragglers: number[];
  verdict: string;
  compared_steps: number;
  world_size: number | null;
  operators: OperatorSpread[];
  operator_count: number;
  columns: Column[];
  operator_columns: Column[];
}

/** Picking the picked rank goes back to all. */
export function pickRank(number: number): void {
  rank.value = number === rank.value ? null : number;
}
