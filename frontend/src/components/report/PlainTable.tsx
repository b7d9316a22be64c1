/** A short table, drawn whole. For long ones there is `Table`. */
import type { ComponentChildren } from "preact";
import { Quantity } from "../Quantity";
import { TimeBar, type Part } from "../TimeBar";
import { formatValue, type Column } from "../table/columns";

export function PlainTable<Row extends object>(props: {
  label: string;
  columns: readonly Column[];
  rows: readonly Row[];
  /** By field, what to show in place of the formatted value. */
  cells?: Record<string, (row: Row, formatted: ComponentChildren) => ComponentChildren>;
}) {
  const { rows, cells = {} } = props;
  const valueOf = (row: Row, field: string) => (row as Record<string, unknown>)[field];
  const columns = props.columns.filter(({ field }) =>
    rows.some((row) => (valueOf(row, field) ?? "") !== ""),
  );
  const align = ({ unit }: Column) => (unit === "text" ? undefined : "numeric");
  return (
    <table class="plain-table" aria-label={props.label}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column.field} scope="col" class={align(column)} title={column.description}>
              {column.title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={index}>
            {columns.map((column) => {
              const text = formatValue(column, valueOf(row, column.field));
              const formatted = column.unit === "text" ? text : <Quantity text={text} />;
              return (
                <td key={column.field} class={align(column)} data-field={column.field}>
                  {cells[column.field]?.(row, formatted) ?? formatted}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A cell's number, with its bar beside it. */
export function WithBar(props: {
  parts: readonly Part[];
  whole: number;
  children: ComponentChildren;
}) {
  return (
    <span class="with-bar">
      <TimeBar parts={props.parts} whole={props.whole} />
      <span>{props.children}</span>
    </span>
  );
}
