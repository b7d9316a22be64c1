/** The answers of the routes `benchmarks` and `benchmark`. */
import { signal, type Signal } from "@preact/signals";
import { request } from "../../api";
import type { RunInfo } from "../../shell/Header";
import { tab } from "../../state";

export interface Caveat {
  code: string;
  message: string;
  repeat: number | null;
}

export interface Timing {
  name: string;
  case: string;
  number: number;
  repeats: number;
  mean_ns: number;
  ci_high_ns: number | null;
  min_ns: number;
  p50_ns: number;
  max_ns: number;
  fetched: boolean;
  waited_for: string[];
  results_ns: number[];
  cooldowns: { before: number; seconds: number; verified: boolean | null }[];
  readings: Record<string, (number | null)[]>;
  warnings: Caveat[];
}

export interface Layer {
  name: string;
  type: string;
  shapes: string;
  arguments: string;
  case: string;
  reason: string;
  forward: Timing | null;
  backward: Timing | null;
}

export interface Benchmark {
  name: string;
  kind: "function" | "comparison" | "layers" | "nodes";
  framework: string;
  timings: Timing[];
  layers: Layer[];
  sums: { name: string; case: string; layers_ns: number; whole_ns: number }[];
  overhead_ns: number | null;
  ratio: { value: number; ci: [number, number] | null; significant: boolean } | null;
  warnings: Caveat[];
}

export interface Listing {
  rows: { name: string; created_s: number }[];
}

const found = new WeakMap<RunInfo, Signal<boolean>>();

/** Whether to offer the tab. An open tab stays, so that a link to it does not flash another. */
export function hasBenchmarks(info: RunInfo): boolean {
  if (!found.has(info)) {
    const answer = signal(false);
    found.set(info, answer);
    request<Listing>("benchmarks").then(
      ({ rows }) => (answer.value = rows.length > 0),
      () => undefined, // The page already says that the server cannot be reached.
    );
  }
  return found.get(info)!.value || tab.value === "benchmarks";
}
