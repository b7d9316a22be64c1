import { formatTime, plural } from "../format";
import { step } from "../state";
import type { Histogram, StepTotal } from "./types";

const HEIGHT = 40;

interface Bar {
  value: number;
  title: string;
  marked?: boolean;
}

function Bars({ label, bars, axis }: { label: string; bars: Bar[]; axis: string[] }) {
  const tallest = bars.reduce((most, { value }) => Math.max(most, value), 0) || 1;
  return (
    <figure class="bars">
      <svg
        role="img"
        aria-label={label}
        viewBox={`0 0 ${bars.length} ${HEIGHT}`}
        height={HEIGHT}
        preserveAspectRatio="none"
      >
        {bars.map(({ value, title, marked }, index) => {
          const height = value && Math.max((HEIGHT * value) / tallest, 1.5);
          return (
            <rect
              key={index}
              x={index + 0.06}
              y={HEIGHT - height}
              width={0.88}
              height={height}
              class={marked ? "marked" : undefined}
            >
              <title>{title}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption>
        {axis.map((text, index) => (
          <span key={index}>{text}</span>
        ))}
      </figcaption>
    </figure>
  );
}

export function CallHistogram({
  histogram: { edges_ns, counts, logarithmic },
}: {
  histogram: Histogram;
}) {
  const edges = edges_ns.map(formatTime);
  return (
    <Bars
      label="How many calls took how long"
      bars={counts.map((value, i) => ({
        value,
        title: `${plural(value, "call")} from ${edges[i]} to ${edges[i + 1]}`,
      }))}
      axis={[edges[0]!, logarithmic ? "log scale" : "", edges.at(-1)!]}
    />
  );
}

export function StepChart({ steps }: { steps: StepTotal[] }) {
  const slowest = steps.reduce((a, b) => (b.total_ns > a.total_ns ? b : a));
  const describe = (total: StepTotal) => `${formatTime(total.total_ns)} in step ${total.step}`;
  return (
    <Bars
      label="Its total in each step"
      bars={steps.map((total) => ({
        value: total.total_ns,
        title: describe(total),
        marked: total.step === step.value,
      }))}
      axis={[String(steps[0]!.step), `most: ${describe(slowest)}`, String(steps.at(-1)!.step)]}
    />
  );
}
