/** The answer of the `details` route. */
import type { Column } from "../components/table/columns";
import type { Grouping } from "../state";
import type { OperatorRow } from "../views/operators/rows";

export interface Tensor {
  dtype: string;
  shape: number[] | null;
  bytes: number | null;
}
export interface Histogram {
  edges_ns: number[];
  counts: number[];
  logarithmic: boolean;
}
export interface StepTotal {
  step: number;
  total_ns: number;
}

export interface Neighbor {
  key: string;
  type: string;
  tensor: Tensor | null;
  control: boolean;
  bytes: number | null;
  crossing: "h2d" | "d2h" | null;
}

export interface NodeFacts {
  type: string;
  device: string;
  fused: string[];
  attributes: Record<string, string>;
  tensors: Tensor[];
  inside: string | null;
  inputs: Neighbor[];
  input_count: number;
  consumers: Neighbor[];
  consumer_count: number;
  edges_rebuilt: boolean;
}

export interface EventFacts {
  name: string;
  kind: string;
  lane: string;
  device: string;
  rank: number;
  step: number | null;
  start_ns: number;
  duration_ns: number;
  estimated_start: boolean;
  estimated_duration: boolean;
  bytes: number | null;
  host_memory: string | null;
  shape: string;
  detail: string;
  cause: string | null;
  delay_ns: number | null;
}

export interface Work {
  name: string;
  kind: string;
  count: number;
  sum_ns: number;
  bytes: number | null;
  estimated: boolean;
}

export interface Details {
  by: Grouping;
  key: string;
  columns: Column[];
  row: OperatorRow | null;
  scope: string | null;
  phase: string | null;
  histogram: Histogram | null;
  steps: StepTotal[];
  members: { key: string; total_ns: number; estimated: boolean }[];
  member_count: number;
  shapes: { shape: string; calls: number }[];
  shape_count: number;
  work: Work[];
  work_count: number;
  node: NodeFacts | null;
  event: EventFacts | null;
  /** From a report that holds no more than the row. */
  partial?: boolean;
}
