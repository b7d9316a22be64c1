/** The answer of the `ranks` route. */
import type { Answer } from "../../answers";
import { rank } from "../../state";

export type Ranks = Answer<"ranks">;
export type RankRow = Ranks["rows"][number];
export type OperatorSpread = Ranks["operators"][number];

/** Picking the picked rank goes back to all. */
export function pickRank(number: number): void {
  rank.value = number === rank.value ? null : number;
}
