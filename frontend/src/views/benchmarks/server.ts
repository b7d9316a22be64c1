/** The answers of the routes `benchmarks` and `benchmark`. */

import type { Answer } from "../../answers";

export type Caveat = Benchmark["warnings"][number];

export type Timing = Benchmark["timings"][number];

export type Layer = Benchmark["layers"][number];

export type Benchmark = Answer<"benchmark">;
