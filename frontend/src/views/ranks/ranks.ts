/** The answer of the `ranks` route. */
import type { Answer } from "../../answers";
import { offline } from "../../api";
import { rank, step } from "../../state";

export type Ranks = Answer<"ranks">;
export type RankRow = Ranks["rows"][number];
export type OperatorSpread = Ranks["operators"][number];

/** Picking the picked rank goes back to all. */
const afterPicking = (number: number) => (number === rank.value ? null : number);

/** A report holds only some pairs of step and rank. */
export function canPickRank(number: number): boolean {
  return offline?.hasFigures(step.value, afterPicking(number)) ?? true;
}

export function pickRank(number: number): void {
  if (canPickRank(number)) rank.value = afterPicking(number);
}
