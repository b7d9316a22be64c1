import { Estimate } from "../../components/marks";
import { formatTime } from "../../format";
import type { Range } from "./types";

/** A predicted time. It is a range where it depends on the assumed speed-up. */
export function Estimated({ time }: { time: Range | number }) {
  const ends = typeof time === "number" ? [time] : [time.low, time.high];
  return (
    <span class="plan-time">
      <Estimate reason="Predicted, not measured" />
      {[...new Set(ends.map(formatTime))].join(" to ")}
    </span>
  );
}
