/** The answers of the `compare` and `compare_graph` routes. Times are per step. */
import type { Answer } from "../../answers";

export type Change = Comparison["step"];

export type ChangeRow = ComparisonPage["rows"][number];

export type Side = Comparison["base"];

export type Comparison = ComparisonPage["comparison"];

export type ComparisonPage = Answer<"compare">;

export type GraphChanges = Answer<"compare_graph">;
