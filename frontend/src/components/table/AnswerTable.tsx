/** The answer of a table command, with the columns, marks and notes that the terminal prints. */
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Query } from "../../api";
import { withUnitsJoined } from "../../format";
import { holdsWords, searchWords } from "../../search";
import { urlParam } from "../../state";
import { Estimate } from "../marks";
import { Name } from "../Name";
import { Quantity } from "../Quantity";
import { Empty, Failed, Loading } from "../states";
import { formatValue, type Column } from "./columns";
import { sortRows } from "./sortRows";
import { Table, type Sorting } from "./Table";
import { useViewport } from "./useViewport";

interface TableAnswer<Row> {
  rows: Row[];
  columns: Column[];
  notes: string[];
}

interface Props<Row> {
  label: string;
  /** By field, what to show in place of the formatted value. */
  cells?: Record<string, (row: Row, formatted: ComponentChildren) => ComponentChildren>;
  /** By field, in pixels. */
  widths?: Record<string, number>;
  /** Keeps only the rows whose text holds all these words. */
  search?: string;
  /** The fields that a search looks in. Left out: the columns of text. */
  searched?: string[];
  /** Left out: the row that was last clicked. */
  isSelected?: (row: Row) => boolean;
  onSelect?: (row: Row) => void;
}

/** The last sort of any such table, as `label:field:direction`. */
const lastSort = urlParam("tableSort", "", "push");

function sortingOf(label: string): Sorting {
  const [, sorted, field = "", direction] = /^(.*):(\w+):(\w+)$/.exec(lastSort.value) ?? [];
  return { field: sorted === label ? field : "", descending: direction !== "up" };
}

const valueOf = (row: object, field: string) =>
  (row as Record<string, string | number | boolean | null>)[field] ?? null;

export function AnswerTable<Row extends object>({
  query: { data, error, loading },
  ...props
}: Props<Row> & { query: Query<TableAnswer<Row>> }) {
  if (error) return <Failed error={error} />;
  if (!data) return <Loading />;
  const notes = data.notes.map((note) => <p key={note}>{withUnitsJoined(note)}</p>);
  if (!data.rows.length) return <Empty title="No rows">{notes}</Empty>;
  return (
    <>
      <Rows answer={data} loading={loading} {...props} />
      {notes.length > 0 && <div class="table-notes muted">{notes}</div>}
    </>
  );
}

function Rows<Row extends object>(
  props: Props<Row> & { answer: TableAnswer<Row>; loading: boolean },
) {
  const { answer, cells = {}, widths = {}, search = "" } = props;
  const viewport = useViewport();
  const { field, descending } = sortingOf(props.label);
  const [selected, setSelected] = useState<Row>();
  const columns = useMemo(
    () =>
      answer.columns.filter(({ field }) =>
        answer.rows.some((row) => (valueOf(row, field) ?? "") !== ""),
      ),
    [answer],
  );
  const searched =
    props.searched ?? columns.filter(({ unit }) => unit === "text").map(({ field }) => field);
  const rows = useMemo(
    () =>
      sortRows(matching(answer.rows, searched, search), (row) => valueOf(row, field), descending),
    [answer, search, field, descending],
  );
  return (
    <Table<{ key: string; row: Row }>
      label={props.label}
      viewport={viewport}
      columns={columns.map((column, index) => ({
        ...column,
        width: widths[column.field] ?? defaultWidth(column, index),
        cell: ({ row }) => {
          const formatted = <Cell row={row} column={column} />;
          return cells[column.field]?.(row, formatted) ?? formatted;
        },
      }))}
      count={rows.length}
      rowAt={(index) => {
        const row = rows[index];
        return row && { key: String(valueOf(row, "name") ?? index), row };
      }}
      loading={props.loading}
      sorting={{ field, descending }}
      onSort={(next) =>
        (lastSort.value = [props.label, next.field, next.descending ? "down" : "up"].join(":"))
      }
      isSelected={({ row }) => props.isSelected?.(row) ?? row === selected}
      onSelect={({ row }) => {
        setSelected(row);
        props.onSelect?.(row);
      }}
    >
      <Empty title="No row matches the search" />
    </Table>
  );
}

function Cell({ row, column }: { row: object; column: Column }) {
  const value = valueOf(row, column.field);
  const text = formatValue(column, value);
  if (column.unit === "text") return <Name name={text} />;
  return (
    <>
      {column.unit === "ns" && value !== null && valueOf(row, "estimated") && <Estimate />}
      <Quantity text={text} />
    </>
  );
}

function defaultWidth({ unit, title }: Column, index: number): number {
  if (unit === "text") return index ? 150 : 280;
  return Math.max(unit.endsWith("/s") ? 120 : 96, 36 + 7 * title.length);
}

function matching<Row extends object>(rows: Row[], fields: string[], search: string): Row[] {
  const words = searchWords(search);
  return rows.filter((row) =>
    holdsWords(
      words,
      fields.map((field) => valueOf(row, field)),
    ),
  );
}
