/** How long the selection took, and what the time went to. */
import { Estimate, Swatch } from "../components/marks";
import { Name } from "../components/Name";
import { formatValue } from "../components/table/columns";
import { TimeBar } from "../components/TimeBar";
import { formatBytes, formatCount, formatTime, plural, shorten } from "../format";
import { isEstimated, PARTS, partsOf, type OperatorRow } from "../views/operators/rows";
import { CallHistogram, StepChart } from "./charts";
import type { Filters } from "./filters";
import { describeKind } from "./kinds";
import { CopyButton, Fact, Listing, Section, SelectLink } from "./parts";
import type { Details, Work } from "./types";

const TOTALS = ["total_ns", "share", ...PARTS];
const PER_CALL = ["mean_ns", "min_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns", "memory_bytes"];

export function TimeSections(props: { details: Details; row: OperatorRow; filters: Filters }) {
  const { details, row, filters } = props;
  const { histogram, steps } = details;
  const isPerStep = filters.per_step && (steps.length > 0 || details.partial);
  const more = [
    ...(row.host_ns === row.host_self_ns ? [] : ["host_ns"]),
    ...(row.device_ns === row.device_busy_ns ? [] : ["device_ns"]),
    ...(row.by === "node" || row.by === "phase" ? [] : ["forward_ns", "backward_ns"]),
    "recompute_ns",
  ];
  return (
    <>
      <Section
        title={`Time${isPerStep ? " per step" : ""}${filters.device ? ` on ${filters.device}` : ""}`}
      >
        <TimeBar parts={partsOf(row)} whole={row.total_ns} />
        <Values details={details} row={row} fields={[...TOTALS, ...more, "calls"]} />
      </Section>
      <Section title="One call">
        {histogram && <CallHistogram histogram={histogram} />}
        <Values
          details={details}
          row={row}
          fields={row.min_ns === row.max_ns ? ["mean_ns", "memory_bytes"] : PER_CALL}
        />
      </Section>
      {steps.length > 1 && (
        <Section title="By step">
          <StepChart steps={steps} />
        </Section>
      )}
      <Listing
        title="Called from"
        items={details.callers}
        count={details.caller_count}
        item={({ name, total_ns }) => (
          <div class="line">
            <Name name={name} />
            <span>{formatTime(total_ns)}</span>
          </div>
        )}
      />
      <Listing
        title="Nodes"
        items={details.members}
        count={details.member_count}
        item={({ key, total_ns, estimated }) => (
          <div class="line">
            <SelectLink target={key} />
            <span>
              {estimated && <Estimate />}
              {formatTime(total_ns)}
            </span>
          </div>
        )}
      />
      <Listing
        title="Kernels and copies"
        items={details.work}
        count={details.work_count}
        item={(work) => <WorkItem work={work} />}
      />
      <Listing
        title="Input shapes"
        items={details.shapes}
        count={details.shape_count}
        item={({ shape, calls }) => (
          <div class="line">
            <code>{shorten(shape, 400)}</code>
            <span class="muted">{plural(calls, "call")}</span>
          </div>
        )}
      />
    </>
  );
}

function Values({
  details,
  row,
  fields,
}: {
  details: Details;
  row: OperatorRow;
  fields: string[];
}) {
  return (
    <dl class="facts values">
      {fields.map((field) => {
        const column = details.columns.find((candidate) => candidate.field === field);
        const parts = PARTS.includes(field) ? partsOf(row, field) : [];
        return (
          column &&
          row[field] !== null && (
            <Fact
              key={field}
              name={
                <>
                  {parts.map(([color, ns]) => (ns ? <Swatch key={color} color={color} /> : null))}
                  {column.title}
                </>
              }
              help={column.description}
            >
              {isEstimated(row, column) && <Estimate />}
              {formatValue(column, row[field])}
            </Fact>
          )
        );
      })}
    </dl>
  );
}

function WorkItem({ work }: { work: Work }) {
  const { label, color } = describeKind(work.kind);
  return (
    <>
      <div class="line">
        <Name name={work.short_name ?? work.name} />
        <span>
          {work.estimated && <Estimate />}
          {formatTime(work.sum_ns)}
        </span>
      </div>
      <div class="line note">
        <span>
          <Swatch color={color} />
          {label} ×{formatCount(work.count)}
          {work.bytes !== null && `, ${formatBytes(work.bytes)}`}
        </span>
        <CopyButton text={work.name} small />
      </div>
    </>
  );
}
