import { useQuery } from "../../api";
import { Segmented, Toolbar } from "../../components/controls";
import { Estimate, Swatch } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { OperatorLink, Report, Section } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import type { Column } from "../../components/table/columns";
import { TimeBar } from "../../components/TimeBar";
import { formatCount, MISSING } from "../../format";
import { urlChoice, urlParam } from "../../state";
import type { ColorName } from "../../theme";

type Direction = "h2d" | "d2h" | "d2d" | "other";

interface Transfer {
  name: string;
  direction: Direction;
  key: string | null;
  sum_ns: number | null;
  exposed_ns: number | null;
  estimated: boolean;
}

interface Transfers {
  rows: Transfer[];
  fits: { direction: Direction }[];
  diagnostics: { code: string; message: string }[];
  columns: Column[];
  fit_columns: Column[];
}

const by = urlChoice("copiesBy", ["tensor", "operator"]);
const bandwidth = urlParam("bandwidth", "");

const DIRECTIONS: Record<Direction, [ColorName, string]> = {
  h2d: ["h2d", "To device"],
  d2h: ["d2h", "To host"],
  d2d: ["otherCopy", "On device"],
  other: ["otherCopy", "Other"],
};
const MOST_ROWS = 200;

export function TransfersView() {
  const params = { bandwidth: bandwidth.value || null };
  const totals = useQuery<Transfers>("transfers", { ...params, by: "direction" });
  const { data, error } = useQuery<Transfers>("transfers", { ...params, by: by.value });
  const estimating = Boolean(bandwidth.value) || data?.rows.some((row) => row.estimated);
  return (
    <>
      {estimating && (
        <Toolbar>
          <label class="field">
            <span>Assumed bandwidth</span>
            <input
              class="search"
              placeholder="such as 12GB/s"
              value={bandwidth.value}
              onChange={(event) => (bandwidth.value = event.currentTarget.value.trim())}
            />
          </label>
        </Toolbar>
      )}
      {error ? (
        <Failed error={error} />
      ) : !data || !totals.data ? (
        <Loading />
      ) : data.rows.length ? (
        <Tables totals={totals.data} detailed={data} />
      ) : (
        <Empty title="No copies in this run">
          <p>None was recorded, and no tensor in its graph crosses between host and device.</p>
        </Empty>
      )}
    </>
  );
}

function Tables({ totals, detailed }: { totals: Transfers; detailed: Transfers }) {
  const hidden = detailed.rows.length - MOST_ROWS;
  return (
    <Report label="Transfers">
      <Section
        wide
        title="By direction"
        note={totals.diagnostics.map(({ message }) => message).join(" ")}
      >
        <Copies
          rows={totals.rows}
          columns={totals.columns.filter(({ field }) => field !== "name")}
        />
      </Section>
      {totals.fits.length > 0 && (
        <Section
          wide
          title="The link"
          note="Fitted to this run’s own copies: time = latency + bytes ÷ bandwidth."
        >
          <PlainTable
            label="Latency and bandwidth"
            columns={totals.fit_columns}
            rows={totals.fits}
            cells={{ direction: DirectionCell }}
          />
        </Section>
      )}
      <Section
        wide
        title="The largest"
        controls={
          <Segmented<typeof by.value>
            label="By"
            value={by.value}
            options={[
              { value: "tensor", label: "Tensor" },
              { value: "operator", label: "Operator" },
            ]}
            onChange={(value) => (by.value = value)}
          />
        }
      >
        <Copies rows={detailed.rows.slice(0, MOST_ROWS)} columns={detailed.columns} />
        {hidden > 0 && (
          <p class="muted">
            {formatCount(hidden)} smaller rows are left out. <code>opclock transfers</code> lists
            all.
          </p>
        )}
      </Section>
    </Report>
  );
}

function DirectionCell({ direction }: { direction: Direction }) {
  const [color, name] = DIRECTIONS[direction];
  return (
    <span class="field">
      <Swatch color={color} />
      {name}
    </span>
  );
}

function Copies({ rows, columns }: { rows: Transfer[]; columns: Column[] }) {
  const longest = Math.max(...rows.map((row) => row.sum_ns ?? 0));
  const marked = (row: Transfer, formatted: string) => (
    <>
      {row.estimated && formatted !== MISSING && <Estimate />}
      {formatted}
    </>
  );
  const withBar = (field: "sum_ns" | "exposed_ns") => (row: Transfer, formatted: string) => (
    <>
      {marked(row, formatted)}
      <TimeBar parts={[[DIRECTIONS[row.direction][0], row[field]]]} whole={longest} />
    </>
  );
  return (
    <PlainTable
      label="Copies"
      columns={columns}
      rows={rows}
      cells={{
        name: ({ key, name }) =>
          key ? <OperatorLink operator={key} name={name} /> : <Name name={name} />,
        direction: DirectionCell,
        count: marked,
        bytes: marked,
        sum_ns: withBar("sum_ns"),
        exposed_ns: withBar("exposed_ns"),
      }}
    />
  );
}
