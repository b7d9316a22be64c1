import { useQuery } from "../../api";
import { PlainTable } from "../../components/report/PlainTable";
import { Report, Section } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import { plural } from "../../format";
import { perStep } from "../../state";
import { Ledgers } from "./Ledgers";
import { RankLink } from "./RankLink";
import type { RankRow, Ranks } from "./ranks";
import { spreadBy, Spreads } from "./Spreads";
import "./ranks.css";

const SLOWEST_SHOWN = 5;
const OPERATORS_SHOWN = 30;

export function RanksView() {
  const { data, error } = useQuery("ranks", {
    rank: null,
    per_step: perStep.value,
    by: spreadBy.value,
    limit: OPERATORS_SHOWN,
  });
  if (error) return <Failed error={error} />;
  if (!data) return <Loading />;
  if (data.rows.length < 2) {
    return (
      <Empty title="Nothing to compare">
        <p>{data.verdict}</p>
      </Empty>
    );
  }
  const rows = perStep.value ? data.rows.map(forOneStep) : data.rows;
  const slowest = rows
    .filter((row) => row.excess_ns !== null)
    .sort((a, b) => b.excess_ns! - a.excess_ns!)
    .slice(0, SLOWEST_SHOWN);
  return (
    <Report label="Ranks">
      <Section title={slowest.length ? titleOf(data) : "Nothing to compare"}>
        <p>{data.verdict}</p>
        <p class="muted" hidden={!rows.some((row) => row.collective_ns)}>
          Ranks wait for the slowest in their collectives, so a rank that communicates long is not
          the slow one. They are compared by their own time, which leaves that out
          {data.compared_steps > 0 &&
            `, over the ${plural(data.compared_steps, "step")} that all of them recorded`}
          .
        </p>
      </Section>
      {slowest.length > 0 && (
        <Section title="The most own time">
          <PlainTable<RankRow>
            label="The slowest ranks"
            columns={data.compared_steps ? data.columns : withoutSteps(data.columns)}
            rows={slowest}
            cells={{
              rank: (row) => <RankLink number={row.rank} />,
              excess_ns: (row, formatted) => (
                <span class={row.straggler ? "straggler" : undefined}>{formatted}</span>
              ),
            }}
          />
        </Section>
      )}
      <Ledgers rows={rows} />
      <Spreads data={data} />
    </Report>
  );
}

/** Whole recordings were compared. */
function withoutSteps(columns: Ranks["columns"]): Ranks["columns"] {
  return columns
    .filter(({ field }) => field !== "steps" && field !== "slowest_in")
    .map((column) => (column.field === "excess_ns" ? { ...column, title: "Excess" } : column));
}

function titleOf({ stragglers, rows, world_size }: Ranks): string {
  if (stragglers.length > 1) return `${stragglers.length} ranks are stragglers`;
  if (stragglers.length) return `Rank ${stragglers[0]} is a straggler`;
  const compared = rows.filter((row) => !row.incomplete).length;
  const whole = world_size ?? rows.length;
  return compared < whole ? `No straggler among ${compared} of ${whole} ranks` : "No straggler";
}

function forOneStep(row: RankRow): RankRow {
  const steps = row.steps || 1;
  const parts = Object.entries(row.ledger).map(([field, ns]) => [field, ns && ns / steps] as const);
  return {
    ...row,
    wall_ns: row.wall_ns / steps,
    own_ns: row.own_ns / steps,
    collective_ns: row.collective_ns / steps,
    ledger: Object.fromEntries(parts) as RankRow["ledger"],
  };
}
