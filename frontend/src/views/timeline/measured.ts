/** A range that was dragged out, or stretched over events. */
import { formatTime } from "../../format";
import type { Placed, Span } from "./server";
import { covering, lengthOf } from "./time";

export interface Measured extends Span {
  /** The last event that it was stretched over. */
  last?: Placed;
  /** The time between that event and the one before it. Negative where they overlap. */
  gap?: number;
}

export function stretched(before: Measured | null, event: Placed): Measured {
  const last = before?.last;
  return {
    ...covering(before ? [before, event] : [event]),
    last: event,
    gap: last && Math.max(last.start, event.start) - Math.min(last.end, event.end),
  };
}

export function describeMeasured({ gap, ...span }: Measured): string {
  const length = formatTime(lengthOf(span));
  if (gap === undefined) return length;
  return `${length}, ${gap < 0 ? "overlap" : "gap"} ${formatTime(Math.abs(gap))}`;
}
