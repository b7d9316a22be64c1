import type { ComponentChildren } from "preact";
import type { Answer } from "../../answers";
import { offline, useQuery } from "../../api";
import { Segmented, Toolbar } from "../../components/controls";
import { Estimate, Swatch } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { OperatorLink, Report, Section } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import type { Column } from "../../components/table/columns";
import { COPIES, type Direction } from "../../copies";
import { formatCount } from "../../format";
import { perStep, urlChoice, urlParam } from "../../state";
import type { ViewProps } from "../view";
import { sumOverRanks } from "../operators/ranks";

type Transfer = Transfers["rows"][number];

type Transfers = Answer<"transfers">;

const by = urlChoice("copiesBy", ["tensor", "operator"]);
const bandwidth = urlParam("bandwidth", "");

const MOST_ROWS = 200;

export function TransfersView({ info, divisor }: ViewProps) {
  const params = { bandwidth: (!offline && bandwidth.value) || null, per_step: perStep.value };
  const totals = useQuery("transfers", { ...params, by: "direction" });
  const { data, error } = useQuery("transfers", { ...params, by: by.value });
  const estimating =
    Boolean(bandwidth.value) || data?.diagnostics.some(({ code }) => code === "copies_estimated");
  return (
    <>
      {estimating && !offline && (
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
        <Tables totals={totals.data} detailed={data} {...{ info, divisor }} />
      ) : (
        <Empty title="No copies in this run">
          <p>
            None was recorded, and no graph shows a tensor that crosses between host and device.
          </p>
        </Empty>
      )}
    </>
  );
}

function Tables(props: { totals: Transfers; detailed: Transfers } & ViewProps) {
  const { totals, detailed, info, divisor } = props;
  const hidden = detailed.rows.length - MOST_ROWS;
  return (
    <Report label="Transfers">
      <Section
        wide
        title="By direction"
        controls={<span class="muted">{sumOverRanks(info)}</span>}
        note={
          totals.diagnostics.map(({ message }) => message).join(" ") ||
          "Exposed time is what the copies cost: no kernel ran beside them."
        }
      >
        <Copies
          rows={totals.rows}
          divisor={divisor}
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
        <Copies
          rows={detailed.rows.slice(0, MOST_ROWS)}
          columns={detailed.columns}
          divisor={divisor}
        />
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

function DirectionCell({ direction }: { direction: string }) {
  const { color, label } = COPIES[direction as Direction];
  return (
    <span class="field">
      <Swatch color={color} />
      {label}
    </span>
  );
}

function Copies(props: { rows: Transfer[]; columns: Column[]; divisor: number }) {
  const each = (total: number | null) => total && total / props.divisor;
  const rows = props.rows.map((row) => ({
    ...row,
    count: row.count / props.divisor,
    bytes: each(row.bytes),
    sum_ns: each(row.sum_ns),
    exposed_ns: each(row.exposed_ns),
  }));
  const longest = Math.max(...rows.map((row) => row.sum_ns ?? 0));
  const marked = (field: keyof Transfer) => (row: Transfer, formatted: ComponentChildren) => {
    // A recorded copy has an exposed time, and only its duration can be an estimate.
    const isMeasured = (field === "count" || field === "bytes") && row.exposed_ns !== null;
    return (
      <>
        {row.estimated && row[field] !== null && !isMeasured && <Estimate />}
        {formatted}
      </>
    );
  };
  const withBar =
    (field: "sum_ns" | "exposed_ns") => (row: Transfer, formatted: ComponentChildren) => (
      <WithBar parts={[[COPIES[row.direction as Direction].color, row[field]]]} whole={longest}>
        {marked(field)(row, formatted)}
      </WithBar>
    );
  return (
    <PlainTable<Transfer>
      label="Copies"
      columns={props.columns}
      rows={rows}
      cells={{
        name: ({ key, name }) =>
          key ? <OperatorLink operator={key} name={name} /> : <Name name={name} />,
        direction: DirectionCell,
        count: marked("count"),
        bytes: marked("bytes"),
        bytes_per_second: marked("bytes_per_second"),
        sum_ns: withBar("sum_ns"),
        exposed_ns: withBar("exposed_ns"),
      }}
    />
  );
}
