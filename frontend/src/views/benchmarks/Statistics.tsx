import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { Section } from "../../components/report/Report";
import type { Column } from "../../components/table/columns";
import { formatCount, MISSING } from "../../format";
import { formatCall } from "./series";
import type { Benchmark, Timing } from "./server";

const column = (field: string, title: string, description: string): Column => ({
  field,
  title,
  description,
  unit: field.endsWith("_ns") ? "ns" : field === "repeats" ? "count" : "text",
});

const COLUMNS = [
  column("name", "Name", "A function, or a whole pass of the model."),
  column("case", "Inputs", "The case of the sweep."),
  column("mean_ns", "Mean", "Of one call."),
  column("ci_high_ns", "95% interval", "Of the mean, within this one run."),
  column("std_ns", "Std", "The standard deviation between repeats."),
  column("min_ns", "Min", "The fastest repeat."),
  column("p50_ns", "p50", "The median repeat."),
  column("p90_ns", "p90", "Nine repeats in ten were at most this slow."),
  column("p99_ns", "p99", "99 repeats in 100 were at most this slow."),
  column("max_ns", "Max", "The slowest repeat."),
  column("repeats", "Repeats × calls", "Each repeat gives the mean of its calls."),
];

const TIME_CELLS = Object.fromEntries(
  COLUMNS.filter(({ unit }) => unit === "ns").map(({ field }) => [
    field,
    (row: Timing) => {
      const value = row[field as keyof Timing];
      return typeof value === "number" ? formatCall(value) : MISSING;
    },
  ]),
);

export function Statistics({ benchmark }: { benchmark: Benchmark }) {
  const { timings, framework, layers } = benchmark;
  const waited = [...new Set(timings.flatMap(({ waited_for }) => waited_for))];
  const method = [
    framework && `In ${framework}.`,
    waited.length ? `Waited for ${waited.join(", ")}.` : "No asynchronous work was found.",
    `Fetching the result is ${timings[0]?.fetched ? "" : "not "}included.`,
  ];
  return (
    <Section
      wide
      title={layers.length ? "The whole model" : "Time per call"}
      note={method.join(" ")}
    >
      <Verdict benchmark={benchmark} />
      <div class="bench-statistics">
        <PlainTable
          label="Statistics"
          columns={COLUMNS}
          rows={timings}
          cells={{
            ...TIME_CELLS,
            name: ({ name }) => <Name name={name} />,
            ci_high_ns: ({ ci_high_ns, mean_ns }) =>
              ci_high_ns === null ? MISSING : `± ${formatCall(ci_high_ns - mean_ns)}`,
            repeats: ({ repeats, number }) => `${formatCount(repeats)} × ${formatCount(number)}`,
          }}
        />
      </div>
    </Section>
  );
}

function Verdict({ benchmark: { ratio, timings } }: { benchmark: Benchmark }) {
  const [base, other] = timings;
  if (!ratio || !base || !other) return null;
  const verdict = ratio.value > 1 ? "is slower" : "is faster";
  return (
    <p class="bench-verdict">
      <strong>{ratio.significant ? `${other.name} ${verdict}.` : "No difference is shown."}</strong>{" "}
      {other.name} takes {ratio.value.toFixed(3)} times as long as {base.name}
      {ratio.ci && ` (95% interval ${ratio.ci.map((end) => end.toFixed(3)).join(" to ")})`}.
    </p>
  );
}
