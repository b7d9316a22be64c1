/** The answers of the `plan` routes. */
import type { Answer } from "../../answers";

export type Range = Prediction["latency_ns"];

export type Side = Move["to"];
export type Resource = Bar["resource"];

export type Bar = Prediction["schedule"][number];

export type Prediction = Plan["current"];

export type Move = Plan["moves"][number];

export type Basis = Plan["basis"][number];

export type Plan = Answer<"plan">;
