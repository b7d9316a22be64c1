/** The answers of the `plan` routes. */
import type { Picture } from "../graph/picture";

export interface Range {
  low: number;
  high: number;
}

export type Side = "host" | "device";
export type Resource = "cpu" | "link" | "device";

export interface Bar {
  resource: Resource;
  kind: "host" | "call" | "h2d" | "device" | "d2h" | "outside";
  label: string;
  start_ns: number;
  duration_ns: number;
  nodes: number;
  bytes: number;
}

export interface Prediction {
  latency_ns: Range;
  period_ns: Range;
  bottleneck: Resource;
  transfer_ns: number;
  call_ns: number;
  calls: number;
  transfer_bytes: number;
  schedule: Bar[];
}

export interface Move {
  name: string;
  to: Side;
  nodes: number;
  time_ns: number;
  moved_ns: Range;
}

export interface Basis {
  setting: string;
  name: string;
  value: string;
  source: "measured" | "given" | "assumed";
  how: string;
}

export interface Plan {
  advice: string;
  current: Prediction;
  proposed: Prediction;
  measured_step_ns: number | null;
  model_error: number | null;
  lower_bound_ns: number;
  gap: number;
  moves: Move[];
  basis: Basis[];
  cautions: string[];
}

export interface Pictures {
  current: Picture;
  proposed: Picture;
}
