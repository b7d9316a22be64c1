/** A table of any length: only the rows in view exist. The first column stays put. */
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useShortcuts } from "../../shortcuts";
import { withoutHistory } from "../../url";
import { Tooltip } from "../Tooltip";
import type { Column } from "./columns";
import { ROW_HEIGHT, type Viewport } from "./useViewport";
import "./Table.css";

export interface TableColumn<Row> extends Column {
  width: number;
  cell: (row: Row) => ComponentChildren;
}

export interface Sorting {
  field: string;
  descending: boolean;
}

interface Props<Row> {
  label: string;
  viewport: Viewport;
  columns: TableColumn<Row>[];
  count: number;
  rowAt: (index: number) => Row | undefined;
  loading: boolean;
  sorting: Sorting;
  onSort: (sorting: Sorting) => void;
  isSelected: (row: Row) => boolean;
  onSelect: (row: Row) => void;
  /** Makes it a tree. `open` is left out for a row that has nothing beneath it. */
  tree?: {
    place: (row: Row) => { depth: number; open?: boolean };
    setOpen: (row: Row, open: boolean) => void;
  };
  /** Shown in place of the rows when there are none. */
  children?: ComponentChildren;
}

export function Table<Row extends { key: string }>(props: Props<Row>) {
  const { viewport, columns, count, rowAt, tree } = props;
  const indexes = [];
  for (let index = viewport.first; index <= Math.min(viewport.last, count - 1); index++) {
    indexes.push(index);
  }
  const selected = indexes.find((index) => {
    const row = rowAt(index);
    return row && props.isSelected(row);
  });
  const onKeyDown = useRowKeys(props, selected);
  const widths = columns.map(({ width }, index) =>
    index ? `${width}px` : `minmax(${width}px, 1fr)`,
  );

  return (
    <div
      ref={viewport.scroller}
      class="table"
      style={{
        "--columns": widths.join(" "),
        "--width": `${columns.reduce((sum, { width }) => sum + width, 0)}px`,
        "--row-height": `${ROW_HEIGHT}px`,
      }}
      role={count ? (tree ? "treegrid" : "grid") : "region"}
      aria-label={props.label}
      aria-busy={props.loading}
      aria-rowcount={count ? count + 1 : undefined}
      aria-activedescendant={selected === undefined ? undefined : `row-${selected}`}
      tabIndex={0}
      onScroll={viewport.onScroll}
      onKeyDown={onKeyDown}
    >
      {count ? <Headings {...props} /> : props.children}
      <div class="table-body" style={{ height: `${count * ROW_HEIGHT}px` }}>
        {indexes.map((index) => {
          const row = rowAt(index);
          if (!row) return null;
          const place = tree?.place(row);
          return (
            <div
              key={index}
              id={`row-${index}`}
              class="table-row"
              style={{ top: `${index * ROW_HEIGHT}px` }}
              role="row"
              data-key={row.key}
              aria-rowindex={index + 2}
              aria-selected={index === selected}
              aria-level={place && place.depth + 1}
              aria-expanded={place?.open}
              onClick={() => props.onSelect(row)}
              onDblClick={() => place?.open !== undefined && tree?.setOpen(row, !place.open)}
            >
              {columns.map(({ field, unit, cell }) => (
                <div
                  key={field}
                  role="gridcell"
                  data-field={field}
                  class={unit === "text" ? undefined : "numeric"}
                >
                  {cell(row)}
                </div>
              ))}
            </div>
          );
        })}
      </div>
    </div>
  );
}

function Headings<Row>({ columns, sorting, onSort }: Props<Row>) {
  const [help, setHelp] = useState<{ column: Column; box: DOMRect }>();
  return (
    <div class="table-row table-head" role="row" aria-rowindex={1}>
      {columns.map((column) => {
        const { field, title, unit, description } = column;
        const sorted = field === sorting.field;
        const explain = ({ currentTarget }: { currentTarget: Element }) =>
          setHelp({ column, box: currentTarget.getBoundingClientRect() });
        return (
          <div
            key={field}
            role="columnheader"
            class={unit === "text" ? undefined : "numeric"}
            aria-sort={sorted ? (sorting.descending ? "descending" : "ascending") : undefined}
          >
            <button
              type="button"
              aria-description={description}
              onClick={() =>
                onSort({ field, descending: sorted ? !sorting.descending : unit !== "text" })
              }
              onPointerEnter={explain}
              onFocus={(event) => event.currentTarget.matches(":focus-visible") && explain(event)}
              onPointerLeave={() => setHelp(undefined)}
              onBlur={() => setHelp(undefined)}
            >
              {title}
              {sorted && <span aria-hidden="true">{sorting.descending ? " ↓" : " ↑"}</span>}
            </button>
          </div>
        );
      })}
      {help && (
        <Tooltip x={help.box.left} y={help.box.bottom - 10}>
          <strong>{help.column.title}.</strong> {help.column.description}
        </Tooltip>
      )}
    </div>
  );
}

/** Moves the selection by keyboard, also to rows that have yet to be fetched. */
function useRowKeys<Row>(props: Props<Row>, selected: number | undefined) {
  const { viewport, count, rowAt, tree } = props;
  const [wanted, setWanted] = useState<number>();
  const cursor = useRef(-1);
  cursor.current = wanted ?? selected ?? cursor.current;
  useEffect(() => {
    const row = wanted === undefined ? undefined : rowAt(wanted);
    if (!row) return;
    withoutHistory(() => props.onSelect(row));
    setWanted(undefined);
  });
  useShortcuts("In the table", [
    { keys: ["ArrowUp", "ArrowDown"], description: "Select the previous or next row" },
    { keys: ["PageUp", "PageDown"], description: "Move by a page" },
    { keys: ["Home", "End"], description: "Select the first or last row" },
    { keys: ["ArrowLeft", "ArrowRight"], description: "Close or open a scope" },
  ]);

  return (event: KeyboardEvent) => {
    if (!count || event.altKey || event.ctrlKey || event.metaKey) return;
    const at = cursor.current;
    const targets: Record<string, number> = {
      ArrowUp: at - 1,
      ArrowDown: at + 1,
      PageUp: at - viewport.rowsInView,
      PageDown: at + viewport.rowsInView,
      Home: 0,
      End: count - 1,
    };
    const target = targets[event.key];
    const row = rowAt(at);
    if (target !== undefined) {
      cursor.current = Math.min(Math.max(target, 0), count - 1);
      viewport.show(cursor.current);
      setWanted(cursor.current);
    } else if (
      row &&
      tree?.place(row).open !== undefined &&
      /^Arrow(Left|Right)$/.test(event.key)
    ) {
      tree.setOpen(row, event.key === "ArrowRight");
    } else return;
    event.preventDefault();
  };
}
