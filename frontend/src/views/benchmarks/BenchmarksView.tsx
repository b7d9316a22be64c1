import { useQuery } from "../../api";
import { Segmented, Select, Toolbar } from "../../components/controls";
import { Report, Section } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import { shorten } from "../../format";
import { urlParam } from "../../state";
import { Distribution } from "./Distribution";
import { Layers } from "./Layers";
import { Repeats } from "./Repeats";
import type { Series } from "./series";
import type { Benchmark } from "./server";
import { Statistics } from "./Statistics";
import "./benchmarks.css";

/** By its place in the run. One that the run does not have stands for the latest. */
const chosenIndex = urlParam("benchmark", -1, "push");
const chosenCase = urlParam("benchmarkCase", "", "push");
const chosenPass = urlParam("benchmarkPass", "forward", "push");

const WHOLE_RUN = { step: null, rank: null };
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function BenchmarksView() {
  const listing = useQuery("benchmarks", WHOLE_RUN);
  const listed = listing.data?.rows ?? [];
  const index = listed[chosenIndex.value] ? chosenIndex.value : listed.length - 1;
  const { data, error = listing.error } = useQuery(
    "benchmark",
    index < 0 ? null : { ...WHOLE_RUN, index },
  );
  if (error) return <Failed error={error} />;
  if (listing.data && !listed.length) {
    return (
      <Empty title="No benchmarks in this run">
        <p>Time a function or a model with repeats, and store the result in a run:</p>
        <pre>opclock bench model.keras --logdir logs/bench</pre>
      </Empty>
    );
  }
  if (!data) return <Loading />;

  const cases = [...new Set(data.timings.map((timing) => timing.case))];
  const shown = cases.find((name) => name === chosenCase.value) ?? cases[0]!;
  return (
    <>
      <Toolbar>
        <Select
          label="Benchmark"
          value={index}
          options={listed.map(({ name, created_s }, value) => ({
            value,
            label: `${shorten(name, 60)} · ${DATE.format(created_s * 1000)}`,
          }))}
          onChange={(value) => (chosenIndex.value = value)}
        />
        {cases.length > 1 && (
          <Select
            label="Inputs"
            value={shown}
            options={cases.map((value) => ({ value, label: shorten(value, 60) }))}
            onChange={(value) => (chosenCase.value = value)}
          />
        )}
      </Toolbar>
      <Report label="Benchmark">
        <Statistics benchmark={data} />
        <Charts benchmark={data} chosen={shown} />
        {data.layers.length > 0 && <Layers benchmark={data} chosen={shown} />}
      </Report>
    </>
  );
}

function Charts({ benchmark, chosen }: { benchmark: Benchmark; chosen: string }) {
  const timings = benchmark.timings.filter((timing) => timing.case === chosen);
  const picked = timings.find(({ name }) => name === chosenPass.value) ?? timings[0]!;
  const series: Series[] = benchmark.ratio
    ? timings.map((timing, index) => ({ timing, color: index ? "link" : "muted" }))
    : [{ timing: picked, color: picked.name === "backward" ? "muted" : "link" }];
  const warnings = [
    ...benchmark.warnings.map(({ message }) => message),
    ...series.flatMap(({ timing }) =>
      timing.warnings.map(({ message }) => (benchmark.ratio ? `${timing.name}: ` : "") + message),
    ),
  ];
  return (
    <>
      <Section
        title="Each repeat, in order"
        controls={
          timings.length > series.length && (
            <Segmented
              label="Pass"
              value={picked.name}
              options={timings.map(({ name }) => ({ value: name, label: name }))}
              onChange={(value) => (chosenPass.value = value)}
            />
          )
        }
      >
        <Repeats series={series} />
      </Section>
      <Section title="Distribution">
        <Distribution series={series} />
        {warnings.length > 0 && (
          <ul class="bench-warnings" aria-label="Warnings">
            {warnings.map((message) => (
              <li key={message}>{message}</li>
            ))}
          </ul>
        )}
      </Section>
    </>
  );
}
