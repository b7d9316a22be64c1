/** How each part of wall time changed. */
import { Swatch } from "../../components/marks";
import { PlainTable } from "../../components/report/PlainTable";
import { Report, Section } from "../../components/report/Report";
import { Empty } from "../../components/states";
import type { Column } from "../../components/table/columns";
import { TimeBar } from "../../components/TimeBar";
import { formatTime } from "../../format";
import { LEDGER_PARTS } from "../../ledger";
import { Amount, ChangeBar, intervalOf } from "./marks";
import type { Comparison } from "./server";

const COLUMNS: Column[] = [
  { field: "title", title: "Wall time went to", unit: "text", description: "" },
  { field: "base_ns", title: "Base", unit: "ns", description: "In one step, before." },
  { field: "new_ns", title: "New", unit: "ns", description: "In one step, after." },
  { field: "change_ns", title: "Change", unit: "ns", description: "A star marks it significant." },
  { field: "low_ns", title: "Interval", unit: "ns", description: "Of the change." },
  { field: "part", title: "Size and interval", unit: "ns", description: "Slower to the right." },
];

export function LedgerChanges({ ledger }: Pick<Comparison, "ledger">) {
  const [wall] = ledger;
  if (!wall) {
    return (
      <Empty title="There is no wall time to compare">
        <p>One of the runs is a report without timestamps.</p>
      </Empty>
    );
  }
  const parts = LEDGER_PARTS.flatMap(([field, color, title]) =>
    ledger.filter(({ part }) => part === field).map((change) => ({ ...change, color, title })),
  );
  const largest = Math.max(...ledger.map(({ change_ns }) => Math.abs(change_ns)));
  const bar = (title: string, side: "base_ns" | "new_ns") => (
    <>
      <span>{title}</span>
      <TimeBar
        parts={parts.map((part) => [part.color, part[side]])}
        whole={Math.max(wall.base_ns, wall.new_ns)}
      />
      <span class="numeric">{formatTime(wall[side])}</span>
    </>
  );
  return (
    <Report label="Changes in wall time">
      <Section
        wide
        title="Where the difference went"
        note="Each instant from one step’s start to the next counts once, so the parts add up."
      >
        <div class="bar-list">
          {bar("Base", "base_ns")}
          {bar("New", "new_ns")}
        </div>
        <PlainTable
          label="Parts of wall time"
          columns={COLUMNS}
          rows={[...parts, { ...wall, color: undefined, title: "Together" }]}
          cells={{
            title: ({ color, title }) => (
              <>
                {color && <Swatch color={color} />} {title}
              </>
            ),
            change_ns: (row) => <Amount change={row} />,
            low_ns: intervalOf,
            part: (row) => <ChangeBar change={row} largest={largest} />,
          }}
        />
      </Section>
    </Report>
  );
}
