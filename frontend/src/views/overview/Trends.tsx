/** How the largest operators' time moves from step to step. */
import { Quantity } from "../../components/Quantity";
import { OperatorLink, Section } from "../../components/report/Report";
import { formatTime } from "../../format";
import type { Overview, Shift, StepRow } from "./overview";

const SERIES_SHOWN = 8;

export function describeShift(
  { kind, start, end, before, after }: Shift,
  steps: StepRow[],
): string {
  const change = `from ${formatTime(before)} to ${formatTime(after)}`;
  if (kind === "warmup")
    return `falls ${change} as it warms up, until step ${steps[end - 1]?.number}`;
  return kind === "drift"
    ? `drifts ${change}, starting at step ${steps[start]?.number}`
    : `jumps ${change} at step ${steps[start]?.number}`;
}

export function Trends({
  series,
  steps,
}: {
  series: Overview["operator_series"];
  steps: StepRow[];
}) {
  return (
    <Section title="Operators across steps" note="Each from 0 to its own maximum, with its median.">
      <div class="bar-list">
        {series.slice(0, SERIES_SHOWN).map(({ key, total_ns, shifts }) => {
          const sorted = [...total_ns].sort((a, b) => a - b);
          const [middle, most] = [(sorted.length - 1) / 2, sorted.at(-1) || 1];
          const median = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
          return (
            <>
              <OperatorLink operator={key} />
              <svg
                class="trend"
                role="img"
                aria-label={`Between ${formatTime(sorted[0])} and ${formatTime(most)} a step`}
                viewBox={`0 -0.05 ${total_ns.length - 1} 1.1`}
                preserveAspectRatio="none"
              >
                <polyline points={total_ns.map((ns, at) => `${at},${1 - ns / most}`).join(" ")} />
              </svg>
              <span class="numeric">
                <Quantity text={formatTime(median)} />
              </span>
              {shifts.map((shift) => (
                <span key={shift.start} class="trend-shift">
                  It {describeShift(shift, steps)}.
                </span>
              ))}
            </>
          );
        })}
      </div>
    </Section>
  );
}
