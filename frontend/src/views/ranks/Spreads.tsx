/** The operators whose time differs most between ranks. */
import type { ComponentChildren } from "preact";
import { GroupingPicker } from "../../components/GroupingPicker";
import { Estimate } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { Section } from "../../components/report/Report";
import { formatCount, formatTime } from "../../format";
import { rank, selection, urlChoice } from "../../state";
import { cssColor } from "../../theme";
import { RankLink } from "./RankLink";
import { canPickRank, pickRank, type OperatorSpread, type RankRow, type Ranks } from "./ranks";

export const spreadBy = urlChoice("spreadBy", ["node", "type"]);

const BY_RANK = {
  field: "total_ns",
  title: "By rank",
  unit: "text",
  description: "Its total on each rank, from 0 to its own maximum.",
} as const;

export function Spreads({ data }: { data: Ranks }) {
  const hidden = data.operator_count - data.operators.length;
  const marked = (row: OperatorSpread, formatted: ComponentChildren) => (
    <>
      {row.estimated && <Estimate />}
      {formatted}
    </>
  );
  return (
    <Section
      wide
      title="Operators across ranks"
      note="Those that differ most come first. A collective lasts until the last rank joins it, so there the rank with the least time is the late one."
      controls={
        <GroupingPicker
          choices={["node", "type"]}
          value={spreadBy.value}
          onChange={(value) => (spreadBy.value = value)}
        />
      }
    >
      <div class="rank-spreads">
        <PlainTable<OperatorSpread>
          label="Operators across ranks"
          columns={[data.operator_columns[0]!, BY_RANK, ...data.operator_columns.slice(1)]}
          rows={data.operators}
          cells={{
            name: ({ name, communicates }) => (
              <button
                type="button"
                class="link operator-link"
                onClick={() => (selection.value = { by: spreadBy.value, key: name })}
              >
                <Name name={name} />
                {communicates && <span class="tag">collective</span>}
              </button>
            ),
            total_ns: (operator) => <Bars operator={operator} rows={data.rows} />,
            min_rank: (row) => <RankLink number={row.min_rank} />,
            max_rank: (row) => <RankLink number={row.max_rank} />,
            min_ns: marked,
            median_ns: marked,
            max_ns: marked,
            spread_ns: marked,
          }}
        />
      </div>
      {hidden > 0 && (
        <p class="muted">
          {formatCount(hidden)} that differ less are left out.{" "}
          <code>opclock ranks --format json</code> lists all.
        </p>
      )}
    </Section>
  );
}

function Bars({ operator, rows }: { operator: OperatorSpread; rows: RankRow[] }) {
  const { total_ns: totals, max_ns: most, communicates } = operator;
  const width = totals.length > 64 ? 1 : 0.8;
  const bar = (ns: number | null, index: number) =>
    ns === null ? "" : `M${index} 1v${-ns / (most || 1)}h${width}V1z`;
  const picked = rows.findIndex((row) => row.rank === rank.value);
  const indexAt = ({ currentTarget, clientX }: MouseEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    const index = Math.floor(((clientX - box.x) / box.width) * totals.length);
    return Math.min(Math.max(index, 0), totals.length - 1);
  };
  return (
    <div
      class="rank-bars"
      style={{
        width: Math.min(totals.length * 16, 256),
        cursor: rows.some((row) => canPickRank(row.rank)) ? undefined : "auto",
      }}
      onPointerMove={(event) => {
        const index = indexAt(event);
        const time = totals[index] === null ? "not recorded" : formatTime(totals[index]);
        event.currentTarget.title = `Rank ${rows[index]!.rank}: ${time}`;
      }}
      onClick={(event) => pickRank(rows[indexAt(event)]!.rank)}
    >
      <svg aria-hidden="true" viewBox={`0 0 ${totals.length} 1`} preserveAspectRatio="none">
        <path
          d={totals.map(bar).join("")}
          fill={cssColor(communicates ? "communication" : "muted")}
        />
        {picked >= 0 && <path d={bar(totals[picked]!, picked)} fill={cssColor("selection")} />}
      </svg>
    </div>
  );
}
