/** The answer of the `overview` route. */
import type { Answer } from "../../answers";

export type Finding = Overview["findings"][number];

export type Shift = Overview["step_shifts"][number];

export type StepRow = Overview["steps"][number];

export type Reconciliation = NonNullable<Overview["reconciliation"]>;

export type CostlyLaunch = Overview["costly_launches"][number];

export type Overview = Answer<"overview">;
