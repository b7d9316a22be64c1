/** Which columns the table shows, and what is in their cells. */
import { Estimate } from "../../components/marks";
import { Name } from "../../components/Name";
import { Quantity } from "../../components/Quantity";
import { formatValue, type Column } from "../../components/table/columns";
import type { TableColumn } from "../../components/table/Table";
import { TimeBar } from "../../components/TimeBar";
import { countDevices, MISSING } from "../../format";
import type { Grouping } from "../../state";
import { PrefetchTag } from "./PrefetchTag";
import { isEstimated, partsOf, type OperatorPage, type OperatorRow } from "./rows";
import { isOpen, search, setOpen } from "./settings";

const PASSES = ["forward_ns", "backward_ns"];
/** These come first, so that they fit on the screen. The rest follow in the server's order. */
const LEADING = [
  "name",
  "type",
  "device",
  "host_self_ns",
  "outside_ns",
  "device_busy_ns",
  "copy_ns",
  "total_ns",
  "share",
  "cumulative_share",
  ...PASSES,
  "recompute_ns",
  "calls",
  "critical_ns",
  "slack_ns",
  "flops",
  "flops_per_s",
  "peak_share",
  "bound",
];
/** These come last, as they seldom differ from self and busy time. */
const SUMS = ["host_ns", "device_ns"];

const POINTLESS: Record<Grouping, string[]> = {
  node: ["defined", ...PASSES],
  type: ["type"],
  kind: ["type"],
  scope: ["type", "cumulative_share"],
  class: ["type", "cumulative_share"],
  shape: ["type"],
  device: ["type", "device"],
  phase: ["type", ...PASSES],
  region: ["type", "defined", "cumulative_share"],
};

const WIDTHS: Record<string, number> = {
  calls: 68,
  defined: 72,
  share: 66,
  flops: 112,
  flops_per_s: 122,
  bytes_per_s: 116,
  bandwidth_share: 112,
  saving_ns: 112,
  counted_share: 104,
};
const NUMBER_WIDTH = 92;
const INDENT = 16;

export function tableColumns(
  page: OperatorPage,
  by: Grouping,
  room: number,
): TableColumn<OperatorRow>[] {
  const place = ({ field }: Column) =>
    LEADING.includes(field)
      ? LEADING.indexOf(field)
      : LEADING.length + Number(SUMS.includes(field));
  const recorded = ({ field, unit }: Column) =>
    field === "device"
      ? page.devices.length > 0
      : field === "bound"
        ? "roof_share" in page.maxima
        : unit === "text" || field in page.maxima;
  const devices = page.devices.join(", ").length;
  const longestDevice = Math.max(...page.devices.map(({ length }) => length));
  const widths: Record<string, number> = {
    ...WIDTHS,
    // Narrow enough that the total shows beside the details.
    name: between(240, room * 0.28, 560),
    type: between(120, room * 0.1, 280),
    device: between(
      68,
      (by === "node" ? Math.max(longestDevice, Math.min(devices, 13)) : devices) * 7 + 16,
      156,
    ),
  };
  return page.columns
    .filter((column) => recorded(column) && !POINTLESS[by].includes(column.field))
    .sort((a, b) => place(a) - place(b))
    .map((column) => ({
      ...column,
      width: widths[column.field] ?? NUMBER_WIDTH,
      cell: (row) => {
        if (column.field === "name")
          return (
            <>
              {by === "scope" ? <TreeName row={row} /> : <Name name={row.key} />}
              <PrefetchTag row={row} />
            </>
          );
        if (column.field === "device" && row.device)
          return (
            <span class="clipped" title={row.device}>
              {countDevices(row.device)}
            </span>
          );
        if (column.unit === "text") return <Text text={formatValue(column, row[column.field])} />;
        return <Amount row={row} column={column} longest={page.maxima.total_ns ?? 0} />;
      },
    }));
}

function between(least: number, wanted: number, most: number): number {
  return Math.round(Math.min(Math.max(wanted, least), most));
}

/** A search opens all the scopes that lead to its matches. */
export function treePlace(row: OperatorRow): { depth: number; open?: boolean } {
  return {
    depth: row.depth,
    open: row.children ? search.value.trim() !== "" || isOpen(row.key) : undefined,
  };
}

function TreeName({ row }: { row: OperatorRow }) {
  const { depth, open } = treePlace(row);
  const label = row.by === "scope" ? row.key.slice(row.key.lastIndexOf("/") + 1) : row.key;
  return (
    <>
      <span
        class="twisty"
        style={{ marginLeft: `${depth * INDENT}px` }}
        data-open={open?.toString()}
        onDblClick={(event) => event.stopPropagation()}
        onClick={(event) => {
          if (open === undefined) return;
          event.stopPropagation();
          setOpen([row.key], !open);
        }}
      />
      <Name name={label || row.key} />
    </>
  );
}

function Text({ text }: { text: string }) {
  return text === MISSING ? <span class="muted">{text}</span> : <Name name={text} />;
}

/** All bars share one scale, so that host, device and copy time can be compared by eye. */
function Amount({ row, column, longest }: { row: OperatorRow; column: Column; longest: number }) {
  const value = row[column.field] as number | null;
  const parts = partsOf(row, column.field);
  return (
    <>
      {parts.length > 0 && <TimeBar parts={parts} whole={longest} />}
      {isEstimated(row, column) && <Estimate />}
      <Quantity text={formatValue(column, value)} />
    </>
  );
}
