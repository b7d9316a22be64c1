/** A short table, drawn whole. For long ones there is `Table`. */
import type { ComponentChildren } from "preact";
import { formatValue, type Column } from "../table/columns";

export function PlainTable<Row extends object>(props: {
  label: string;
  columns: readonly Column[];
  rows: readonly Row[];
  /** By field, what to show in place of the formatted value. */
  cells?: Record<string, (row: Row, formatted: string) => ComponentChildren>;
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
              const formatted = formatValue(column, valueOf(row, column.field));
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
