/** Every rank's ledger, on one scale. Clicking one picks that rank. */
import { useRef, useState } from "preact/hooks";
import { Segmented } from "../../components/controls";
import { Legend } from "../../components/marks";
import { Section } from "../../components/report/Report";
import { SplitBar } from "../../components/report/SplitBar";
import { formatTime } from "../../format";
import { LEDGER_PARTS, sharesOf } from "../../ledger";
import { rank, urlChoice } from "../../state";
import { canPickRank, pickRank, type RankRow } from "./ranks";

const order = urlChoice("rankOrder", ["rank", "slowest"]);
const ROOMY_UP_TO = 16;
const MOVES: Record<string, number> = { ArrowUp: -1, ArrowDown: 1 };

/** Last, so that the ends of the ranks' own work can be compared by eye. */
const communicationLast = <T extends { color: string }>(parts: T[]) =>
  parts.sort((a, b) => Number(a.color === "communication") - Number(b.color === "communication"));

export function Ledgers({ rows }: { rows: RankRow[] }) {
  const list = useRef<HTMLDivElement>(null);
  const [focused, setFocused] = useState(0);
  const longest = Math.max(...rows.map((row) => row.wall_ns));
  const shown =
    order.value === "rank" ? rows : [...rows].sort((a, b) => b.excess_ns! - a.excess_ns!);
  const used = LEDGER_PARTS.filter(([field]) => rows.some((row) => row.ledger[field]));

  // The list is one stop for the Tab key, however many ranks it has.
  const onKeyDown = (event: KeyboardEvent) => {
    const next = list.current?.children[focused + (MOVES[event.key] ?? NaN)];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  };

  return (
    <Section
      wide
      title="Ledger per rank"
      note="Each rank’s wall time on one scale, and its own time. Click a rank to pick it for the other views."
      controls={
        <Segmented<typeof order.value>
          label="Order"
          value={order.value}
          options={[
            { value: "rank", label: "By rank" },
            { value: "slowest", label: "Slowest first" },
          ]}
          onChange={(value) => (order.value = value)}
        />
      }
    >
      <Legend
        items={communicationLast(used.map(([, color, label, title]) => ({ color, label, title })))}
      />
      <div
        ref={list}
        class={rows.length > ROOMY_UP_TO ? "rank-ledgers rank-ledgers-many" : "rank-ledgers"}
        role="toolbar"
        aria-orientation="vertical"
        aria-label="Ledger per rank"
        onKeyDown={onKeyDown}
      >
        {shown.map((row, index) => (
          <button
            type="button"
            key={row.rank}
            class={row.straggler ? "straggler" : undefined}
            aria-pressed={row.rank === rank.value}
            disabled={!canPickRank(row.rank)}
            tabIndex={index === Math.min(focused, shown.length - 1) ? 0 : -1}
            onFocus={() => setFocused(index)}
            onClick={() => pickRank(row.rank)}
          >
            <span>
              {row.straggler && <span aria-hidden="true">▲ </span>}
              <span class="unseen">Rank</span> {row.rank}
              {row.straggler && <span class="unseen">is a straggler</span>}
            </span>
            <div aria-hidden="true" style={{ width: `${(100 * row.wall_ns) / longest}%` }}>
              <SplitBar parts={communicationLast(sharesOf(row.ledger))} />
            </div>
            <span>
              {formatTime(row.own_ns)}
              <span class="unseen">of its own in {formatTime(row.wall_ns)}</span>
            </span>
          </button>
        ))}
      </div>
    </Section>
  );
}
