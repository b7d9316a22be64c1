/** The answer of the `details` route. */
import type { Answer } from "../answers";

export type Tensor = NodeFacts["tensors"][number];
export type Histogram = NonNullable<Details["histogram"]>;
export type StepTotal = Details["steps"][number];

export type Neighbor = NodeFacts["inputs"][number];

export type NodeFacts = NonNullable<Details["node"]>;

export type EventFacts = NonNullable<Details["event"]>;

export type Work = Details["work"][number];

export type Details = Answer<"details"> & {
  /** From a report that holds no more than the row. */
  partial?: boolean;
};
