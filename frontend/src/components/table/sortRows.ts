/** Stable, and rows with no value come last in either direction. */
export function sortRows<Row>(
  rows: Row[],
  valueOf: (row: Row) => unknown,
  descending: boolean,
): Row[] {
  const sign = descending ? -1 : 1;
  const keyed = rows.map((row) => {
    const value = valueOf(row) as string | number | null;
    return { row, value: typeof value === "string" ? value.toLowerCase() : value };
  });
  keyed.sort(({ value: a }, { value: b }) =>
    a === b ? 0 : a === null ? 1 : b === null ? -1 : a < b ? -sign : sign,
  );
  return keyed.map(({ row }) => row);
}
