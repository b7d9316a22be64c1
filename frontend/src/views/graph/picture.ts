/** The answer of the `graph` route. */

import type { Answer } from "../../answers";

export type Tensor = Box["outputs"][number];

/** A node, or a group of them. The first box is the whole graph. */
export type Box = Picture["boxes"][number];

export type Crossing = NonNullable<Link["crossing"]>;

export type Link = Picture["links"][number];

export type Picture = Answer<"graph">;
