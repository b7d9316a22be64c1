import type { RunInfo } from "../../answers";
import { rank } from "../../state";

/** Wall time is the ranks' mean, so a table of their sums must say that it is one. */
export function sumOverRanks(info: RunInfo | undefined): string | undefined {
  const count = rank.value === null ? (info?.ranks.length ?? 0) : 0;
  return count > 1 ? `Summed over ${count} ranks` : undefined;
}
