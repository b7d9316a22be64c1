/** The rows of a comparison, and the controls that choose them. */
import { batch } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { queryUrl, type Params } from "../../api";
import { SearchBox, Select, Spacer } from "../../components/controls";
import { GroupingPicker } from "../../components/GroupingPicker";
import { Estimate } from "../../components/marks";
import { Name } from "../../components/Name";
import { Quantity } from "../../components/Quantity";
import { Empty, Failed, Loading } from "../../components/states";
import { Table, type TableColumn } from "../../components/table/Table";
import { usePages } from "../../components/table/usePages";
import { useViewport } from "../../components/table/useViewport";
import { countDevices, formatCount, formatTime, shorten } from "../../format";
import { selection } from "../../state";
import { Amount, ChangeBar, signedShare } from "./marks";
import type { ChangeRow, ComparisonPage } from "./server";
import { COMPARED_BY, depth, descending, grouping, search, show, sides, sort } from "./settings";

/** The table wants a key on every row, and a removed one has none in the new run. */
type Row = { key: string; change: ChangeRow };

const SHOWN = ["all", "significant", "added", "removed", "moved"] as const;
const DEPTHS = [0, 1, 2, 3, 4, 5, 6];

const titled = (word: string) => word[0]!.toUpperCase() + word.slice(1);

export function rowParams(): Params {
  const nested = grouping.value === "scope";
  return { by: grouping.value, depth: (nested && depth.value) || null, nested: nested || null };
}

function tableParams(): Params {
  return {
    ...sides(),
    ...rowParams(),
    show: show.value,
    search: search.value,
    sort: sort.value,
    descending: descending.value,
  };
}

export function TableControls({ page }: { page?: ComparisonPage }) {
  return (
    <>
      <GroupingPicker
        choices={COMPARED_BY}
        value={grouping.value}
        onChange={(value) => (grouping.value = value)}
      />
      {grouping.value === "scope" && (
        <Select
          label="Depth"
          value={depth.value}
          options={DEPTHS.map((value) => ({ value, label: value ? String(value) : "All" }))}
          onChange={(value) => (depth.value = value)}
        />
      )}
      <Select
        label="Rows"
        value={show.value}
        options={SHOWN.map((value) => ({
          value,
          label: page
            ? `${titled(value)} (${formatCount(page.counts[value] ?? 0)})`
            : titled(value),
        }))}
        onChange={(value) => (show.value = value)}
      />
      <SearchBox
        label="Search names and types"
        value={search.value}
        onChange={(text) => (search.value = text)}
      />
      <Spacer />
      {grouping.value === "scope" && <span class="muted">Layers include their sublayers</span>}
      <a
        class="button"
        href={queryUrl("compare.csv", tableParams())}
        download={`changes-by-${grouping.value}.csv`}
        title="Download every row that matches, in nanoseconds per step"
      >
        CSV
      </a>
    </>
  );
}

export function ChangeTable() {
  const params = tableParams();
  const viewport = useViewport();
  const pages = usePages<ComparisonPage>("compare", params, viewport.first, viewport.last);
  const head = pages.error ? undefined : pages.head;
  /** A kernel or a removed row cannot be the selection, which names operators of the run on screen. */
  const [marked, setMarked] = useState<string>();
  useEffect(() => viewport.show(0), [queryUrl("compare", params)]);
  const [chosen, by] = [selection.value, grouping.value];
  return (
    <Table<Row>
      label="Changes"
      viewport={viewport}
      columns={head ? columnsOf(head, viewport.width) : []}
      count={head?.count ?? 0}
      rowAt={(index) => {
        const change = pages.rowAt(index);
        return change && { key: change.key ?? change.base_key ?? "", change };
      }}
      loading={pages.loading && !pages.error}
      sorting={{ field: sort.value, descending: descending.value }}
      onSort={(sorting) =>
        batch(() => {
          sort.value = sorting.field;
          descending.value = sorting.descending;
        })
      }
      isSelected={({ key, change }) =>
        change.key === null || by === "kernel"
          ? !chosen && key === marked
          : chosen?.by === by && chosen.key === key
      }
      onSelect={({ key, change }) => {
        selection.value = change.key === null || by === "kernel" ? null : { by, key };
        setMarked(selection.value ? undefined : key);
      }}
    >
      {pages.error ? (
        <Failed error={pages.error} />
      ) : head ? (
        <Empty title="No row matches" />
      ) : (
        <Loading />
      )}
    </Table>
  );
}

function columnsOf({ has_passes, largest_ns }: ComparisonPage, room: number): TableColumn<Row>[] {
  const column = (
    [field, title, width]: [string, string, number],
    description: string,
    cell: (change: ChangeRow, key: string) => ComponentChildren,
  ): TableColumn<Row> => ({
    ...{ field, title, width, description },
    unit: ["name", "status"].includes(field) ? "text" : "ns",
    cell: ({ change, key }) => cell(change, key),
  });
  const time = (field: "base_ns" | "new_ns") => (row: ChangeRow) => (
    <>
      {row.estimated && <Estimate />}
      <Quantity text={formatTime(row[field])} />
    </>
  );
  const passes = (["forward", "backward"] as const).map((name) =>
    column([name, titled(name), 104], `The change in its ${name} pass alone.`, (row) => (
      <Amount change={row[name]} />
    )),
  );
  return [
    column(
      ["name", "Name", Math.max(240, Math.round(room * 0.3))],
      "As in the new run, if it ran there.",
      (row, key) => <Name name={row.short_name ?? key} />,
    ),
    column(["base_ns", "Base", 88], "Its total time in one step, before.", time("base_ns")),
    column(["new_ns", "New", 88], "Its total time in one step, after.", time("new_ns")),
    column(["change_ns", "Change", 104], "New less base. A star marks it significant.", (row) => (
      <Amount change={row} />
    )),
    column(["change_share", "%", 84], "The change, as a share of the base.", (row) =>
      signedShare(row.change_share),
    ),
    column(
      ["size", "Size and interval", 160],
      "Faster to the left, slower to the right. The line is the confidence interval: a change is significant if that does not cross the middle.",
      (row) => <ChangeBar change={row} largest={largest_ns} />,
    ),
    ...(has_passes ? passes : []),
    column(["status", "Note", 190], "Added, removed, moved, or known by another name.", (row) => (
      <span class="compare-note" title={shorten(remarksOn(row), 400)}>
        {remarksOn(row)}
      </span>
    )),
  ];
}

function remarksOn(row: ChangeRow): string {
  if (row.status === "added" || row.status === "removed") return row.status;
  return [
    row.status === "moved" && countDevices(`${row.base_device} to ${row.device}`),
    row.matched_by !== "name" && `was ${row.base_key}`,
    row.base_type && row.base_type !== row.type && `was a ${row.base_type}`,
  ]
    .filter(Boolean)
    .join(", ");
}
