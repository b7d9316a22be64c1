import type { RunInfo } from "../answers";

/** What the shell gives to every view. */
export interface ViewProps {
  info: RunInfo | undefined;
  /** What totals are divided by before they are shown. */
  divisor: number;
}
