import { PREFETCH, type OperatorRow } from "./rows";

export function PrefetchTag({ row }: { row: OperatorRow }) {
  return row.prefetch ? (
    <span class="tag" title={PREFETCH}>
      prefetch
    </span>
  ) : null;
}
