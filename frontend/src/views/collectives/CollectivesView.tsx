/** Collectives: their time and bandwidth, and the rank that the others wait for. */
import type { ComponentChildren } from "preact";
import type { Answer } from "../../answers";
import { useQuery } from "../../api";
import { Segmented } from "../../components/controls";
import { Legend } from "../../components/marks";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { Report, Section } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import { formatCount, withUnitsJoined } from "../../format";
import { perStep, urlChoice } from "../../state";
import { sumOverRanks } from "../operators/ranks";
import { RankLink } from "../ranks/RankLink";
import type { ViewProps } from "../view";

type Collectives = Answer<"collectives">;
type Row = Collectives["rows"][number];
type Arrivals = Collectives["arrivals"][number];

const by = urlChoice("collectivesBy", ["type", "size", "group"]);

const MOST_ROWS = 200;
const MOST_RANKS = 16;

export function CollectivesView({ info }: ViewProps) {
  const { data, error } = useQuery("collectives", { by: by.value, per_step: perStep.value });
  if (error) return <Failed error={error} />;
  if (!data) return <Loading />;
  if (!data.rows.length) return <Empty title="No collectives in this step or rank" />;
  const longest = Math.max(...data.rows.map((row) => row.total_ns));
  const withBar = (field: "device_ns" | "host_ns") => (row: Row, formatted: ComponentChildren) => {
    const [time, waiting] = [row[field], row.waiting_ns ?? 0];
    if (time !== row.total_ns) return formatted;
    const parts = [
      ["communication", time - waiting],
      ["waiting", waiting],
    ] as const;
    return (
      <WithBar parts={parts} whole={longest}>
        {formatted}
      </WithBar>
    );
  };
  return (
    <Report label="Collectives">
      <Section
        wide
        title="Time and bandwidth"
        controls={
          <>
            <span class="muted">{sumOverRanks(info)}</span>
            <Segmented<typeof by.value>
              label="By"
              value={by.value}
              options={[
                { value: "type", label: "Type" },
                { value: "size", label: "Message size" },
                { value: "group", label: "Group" },
              ]}
              onChange={(value) => (by.value = value)}
            />
          </>
        }
      >
        <p>{withUnitsJoined(data.notes.join(" "))}</p>
        <PlainTable<Row>
          label="Collectives"
          columns={data.columns}
          rows={data.rows.slice(0, MOST_ROWS)}
          cells={{
            device_ns: withBar("device_ns"),
            host_ns: withBar("host_ns"),
            last_rank: ({ last_rank }, formatted) =>
              last_rank === null ? formatted : <RankLink number={last_rank} />,
          }}
        />
        {data.arrivals.length > 0 && (
          <Legend
            items={[
              { color: "communication", label: "Transfer, or not matched" },
              { color: "waiting", label: "Waiting for the last to arrive" },
            ]}
          />
        )}
        <LeftOut count={data.rows.length - MOST_ROWS} />
      </Section>
      {data.arrivals.length > 0 && <LastToArrive data={data} />}
    </Report>
  );
}

function LastToArrive({ data }: { data: Collectives }) {
  const whole = Math.max(...data.arrivals.flatMap((row) => [row.awaited_ns, row.waiting_ns]));
  const withBar =
    (field: "awaited_ns" | "waiting_ns") => (row: Arrivals, formatted: ComponentChildren) => (
      <WithBar parts={[["waiting", row[field]]]} whole={whole}>
        {formatted}
      </WithBar>
    );
  return (
    <Section
      wide
      title="Who arrives last"
      note="No rank can finish a collective before the last one has joined it, so the shortest call is the late one."
    >
      <PlainTable<Arrivals>
        label="Arrivals"
        columns={data.arrival_columns}
        rows={data.arrivals.slice(0, MOST_RANKS)}
        cells={{
          rank: (row) => <RankLink number={row.rank} />,
          awaited_ns: withBar("awaited_ns"),
          waiting_ns: withBar("waiting_ns"),
        }}
      />
      <LeftOut count={data.arrivals.length - MOST_RANKS} />
    </Section>
  );
}

function LeftOut({ count }: { count: number }) {
  if (count <= 0) return null;
  return (
    <p class="muted">
      {formatCount(count)} smaller rows are left out. <code>opclock collectives</code> lists all.
    </p>
  );
}
