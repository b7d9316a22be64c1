/** The answer of the `graph` route. */

export interface Tensor {
  dtype: string;
  shape: number[] | null;
  bytes: number | null;
}

/** A node, or a group of them. The first box is the whole graph. */
export interface Box {
  id: string;
  parent: number | null;
  kind: "node" | "scope" | "call" | "part";
  label: string;
  open: boolean;
  by: "node" | "scope" | null;
  key: string | null;
  type: string;
  fused: string[];
  outputs: Tensor[];
  device: string;
  device_share: number;
  timed: number;
  calls: number;
  host_self_ns: number | null;
  device_busy_ns: number | null;
  copy_ns: number | null;
  total_ns: number | null;
  estimated: boolean;
  folded: number;
  folded_ns: number;
  selected: number;
  found: number;
}

export type Crossing = "h2d" | "d2h";

export interface Link {
  source: number;
  target: number;
  control: boolean;
  crossing: Crossing | null;
  copies: [tensor: number, bytes: number | null][];
}

export interface Picture {
  boxes: Box[];
  links: Link[];
  focus: string | null;
  hot_spots: { key: string; label: string; type: string; total_ns: number }[];
  matches: string[];
  total_ns: number;
  nodes: number;
  stage: "rebuilt" | "defined" | "optimized" | "executed" | null;
  matched_share: number | null;
  mismatch: boolean;
}
