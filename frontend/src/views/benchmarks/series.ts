import { formatTime } from "../../format";
import type { ColorName } from "../../theme";
import type { Timing } from "./server";

/** A timing as it is drawn. */
export interface Series {
  timing: Timing;
  color: ColorName;
}

/** The mean of many calls is known to a fraction of a nanosecond. */
export function formatCall(nanoseconds: number): string {
  return nanoseconds > 0 && nanoseconds < 1000
    ? `${nanoseconds.toFixed(1)} ns`
    : formatTime(nanoseconds);
}
