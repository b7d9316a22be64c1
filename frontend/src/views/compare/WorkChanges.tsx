/** The changes that are counted, not timed, and so have no noise. */
import { formatBytes, formatCount, formatFlops } from "../../format";
import { signedShare } from "./marks";
import type { Comparison } from "./server";

const QUANTITIES = {
  flops: ["FLOPs", formatFlops],
  counted_flops: ["FLOPs of the operators that have a formula", formatFlops],
  kernel_launches: ["Kernel launches", formatCount],
  bytes_copied: ["Copied", formatBytes],
} as const;

export function WorkChanges({ work }: Pick<Comparison, "work">) {
  if (!work.length) return null;
  const sentences = work.map(({ name, base, new: now, change, change_share, varies }) => {
    const [title, format] = QUANTITIES[name];
    const share = change_share === null ? "" : `, ${signedShare(change_share)}`;
    const said = change ? `${format(base)} to ${format(now)}${share}` : `${format(now)}, unchanged`;
    return `${title}: ${said}${varies ? " (varies between runs)" : ""}.`;
  });
  return <p class="muted">Counted per step. {sentences.join(" ")}</p>;
}
