/** Forward and backward time for each layer or node, and their sums against the whole passes. */
import { SearchBox, Segmented } from "../../components/controls";
import { Legend } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { Section } from "../../components/report/Report";
import type { Column } from "../../components/table/columns";
import { TimeBar } from "../../components/TimeBar";
import { formatCount, formatShare, formatTime, shorten } from "../../format";
import { holdsWords, searchWords } from "../../search";
import { urlChoice, urlParam } from "../../state";
import type { Benchmark, Layer, Timing } from "./server";

const order = urlChoice("layerOrder", ["time", "model"]);
const search = urlParam("layerSearch", "", "typing");
const limit = urlParam("layerRows", 20);

const FORWARD = "link";
const BACKWARD = "muted";
const MORE_ROWS = 500;

const COLUMNS: Column[] = [
  { field: "name", title: "Name", unit: "text", description: "As in a profile of the model." },
  { field: "type", title: "Type", unit: "text", description: "Point at one for its arguments." },
  { field: "shapes", title: "Input shapes", unit: "text", description: "Of its real inputs." },
  { field: "forward_ns", title: "Forward", unit: "ns", description: "The median repeat." },
  { field: "backward_ns", title: "Backward", unit: "ns", description: "The median repeat." },
  { field: "bar", title: "Forward + backward", unit: "text", description: "On one scale." },
  { field: "runs", title: "Runs", unit: "count", description: "Timed calls, in both passes." },
];
const REASON_COLUMNS: Column[] = [
  ...COLUMNS.slice(0, 2),
  { field: "reason", title: "Reason", unit: "text", description: "" },
];

const runsOf = (timing: Timing | null) => (timing ? timing.repeats * timing.number : 0);
const NameCell = ({ name }: Layer) => <Name name={name} />;

export function Layers({ benchmark, chosen }: { benchmark: Benchmark; chosen: string }) {
  const { kind, overhead_ns, backward_overhead_ns } = benchmark;
  const layers = benchmark.layers.filter((layer) => layer.case === chosen);
  const timed = layers
    .filter(({ forward }) => forward)
    .map((layer) => ({
      ...layer,
      forward_ns: layer.forward?.p50_ns ?? null,
      backward_ns: layer.backward?.p50_ns ?? null,
      bar: (layer.forward?.p50_ns ?? 0) + (layer.backward?.p50_ns ?? 0),
      runs: runsOf(layer.forward) + runsOf(layer.backward),
    }));
  const longest = timed.reduce((most, { bar }) => Math.max(most, bar), 0);
  const words = searchWords(search.value);
  const rows = timed.filter(({ name, type }) => holdsWords(words, [name, type]));
  if (order.value === "time") rows.sort((a, b) => b.bar - a.bar);
  const skipped = layers.filter(({ reason }) => reason);
  const sums = benchmark.sums
    .filter((sum) => sum.case === chosen)
    .map(
      ({ name, layers_ns, whole_ns }) =>
        `The ${name} times add up to ${formatTime(layers_ns)}, ` +
        `${formatShare(layers_ns / whole_ns)} of the whole pass’s ${formatTime(whole_ns)}.`,
    );

  return (
    <>
      <Section
        wide
        title={kind === "layers" ? "Each layer alone" : "Each node alone"}
        note={
          <>
            {sums.join(" ")} Alone, {kind} are not fused or overlapped, and work between them is
            left out.
            {overhead_ns !== null &&
              ` Each forward time includes about ${formatTime(overhead_ns)} of overhead.`}
            {backward_overhead_ns !== null &&
              ` Each backward time includes about ${formatTime(backward_overhead_ns)}.`}
          </>
        }
        controls={
          <>
            <Legend
              items={[
                { color: FORWARD, label: "Forward" },
                { color: BACKWARD, label: "Backward" },
              ]}
            />
            <Segmented<typeof order.value>
              label="Order"
              value={order.value}
              options={[
                { value: "time", label: "Slowest first" },
                { value: "model", label: "As run" },
              ]}
              onChange={(value) => (order.value = value)}
            />
            <SearchBox
              label={`Search the ${kind}`}
              value={search.value}
              onChange={(value) => (search.value = value)}
            />
          </>
        }
      >
        <div class="bench-layers">
          <PlainTable
            label="Times alone"
            columns={COLUMNS}
            rows={rows.slice(0, limit.value)}
            cells={{
              name: NameCell,
              type: (row) => <span title={row.arguments}>{shorten(row.type, 32)}</span>,
              shapes: ({ shapes }) => <span title={shapes}>{shorten(shapes, 36)}</span>,
              bar: (row) => (
                <TimeBar
                  parts={[
                    [FORWARD, row.forward_ns],
                    [BACKWARD, row.backward_ns],
                  ]}
                  whole={longest}
                />
              ),
            }}
          />
        </div>
        {!rows.length && <p class="muted">No timed {kind} match.</p>}
        <More hidden={rows.length - limit.value} />
      </Section>
      {skipped.length > 0 && (
        <Section wide title="Not run alone" note="These are missing from the sums.">
          <PlainTable
            label="Not run alone"
            columns={REASON_COLUMNS}
            rows={skipped.slice(0, limit.value)}
            cells={{ name: NameCell }}
          />
          <More hidden={skipped.length - limit.value} />
        </Section>
      )}
    </>
  );
}

function More({ hidden }: { hidden: number }) {
  if (hidden <= 0) return null;
  return (
    <p>
      <button type="button" class="link" onClick={() => (limit.value += MORE_ROWS)}>
        Show {formatCount(Math.min(hidden, MORE_ROWS))} more
        {hidden > MORE_ROWS && ` of ${formatCount(hidden)}`}
      </button>
    </p>
  );
}
