/** The answer of the `overview` route. */
import type { LedgerTimes } from "../../ledger";

export interface Finding {
  code: string;
  title: string;
  evidence: string;
  advice: string;
  saving_ns: number;
  saving_share: number;
  link: { view: string; key: string | null };
}

export interface Shift {
  kind: "warmup" | "change" | "drift";
  start: number;
  end: number;
  before: number;
  after: number;
}

export interface StepRow {
  number: number;
  count: number;
  step_ns: number;
  wall_ns: number;
  ledger: LedgerTimes;
  inferred: boolean;
  warm_up: boolean;
}

export interface Reconciliation {
  host_ns: number;
  device_ns: number;
  host_parallel_ns: number;
  device_parallel_ns: number;
  overlap_ns: number;
  waiting_ns: number;
  idle_ns: number;
  wall_ns: number;
}

export interface CostlyLaunch {
  key: string;
  host_self_ns: number;
  device_busy_ns: number;
  reason: string;
}

export interface Overview {
  wall_ns: number | null;
  step_count: number;
  ledger: LedgerTimes | null;
  findings: Finding[];
  reconciliation: Reconciliation | null;
  devices: { device: string; wall_ns: number; ledger: LedgerTimes }[];
  critical_path: { ledger: LedgerTimes; operators: { key: string; critical_ns: number }[] } | null;
  costly_launches: CostlyLaunch[];
  steps: StepRow[];
  step_shifts: Shift[];
  operator_series: { key: string; total_ns: number[]; shifts: Shift[] }[];
}
