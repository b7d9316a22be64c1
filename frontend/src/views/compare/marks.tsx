/** How a change is written and drawn. Slower is warm, faster is cool, and noise is grey. */
import { Quantity } from "../../components/Quantity";
import { formatShare, formatTime, MISSING } from "../../format";
import type { Change } from "./server";

const signed = (value: number, format: (size: number) => string) =>
  `${value > 0 ? "+" : value < 0 ? "-" : ""}${format(Math.abs(value))}`;

export const signedTime = (nanoseconds: number) => signed(nanoseconds, formatTime);

export function signedShare(share: number | null): string {
  return share === null
    ? MISSING
    : signed(share, (size) => formatShare(size).replace("<0.1", "0.0"));
}

export function intervalOf({ low_ns, high_ns }: Change): string {
  if (low_ns === null || high_ns === null) return MISSING;
  return `${signedTime(low_ns)} to ${signedTime(high_ns)}`;
}

export function toneOf({ significant, change_ns }: Pick<Change, "significant" | "change_ns">) {
  return significant ? (change_ns > 0 ? "slower" : "faster") : "noise";
}

/** The star says it too, for those who cannot tell the colours apart. */
export function Amount({ change }: { change: Change | null }) {
  if (!change) return <span class="muted">{MISSING}</span>;
  const times = `From ${formatTime(change.base_ns)} to ${formatTime(change.new_ns)}`;
  return (
    <span
      class={`change change-${toneOf(change)}`}
      title={change.low_ns === null ? times : `${times}. Interval: ${intervalOf(change)}`}
    >
      <Quantity text={signedTime(change.change_ns)} />
      <span class="change-star">{change.significant && "*"}</span>
    </span>
  );
}

/** A bar from the middle, and a line for its interval. `largest` nearly reaches an edge. */
export function ChangeBar({ change, largest }: { change: Change; largest: number }) {
  const at = (ns: number) => Math.min(Math.max(50 + (40 * ns) / (largest || 1), 0), 100);
  const between = (a: number, b: number) => ({
    left: `${at(Math.min(a, b))}%`,
    width: `${Math.abs(at(a) - at(b))}%`,
  });
  return (
    <span class={`change-bar change-${toneOf(change)}`} title={intervalOf(change)}>
      <span class="change-fill" style={between(0, change.change_ns)} />
      {change.low_ns !== null && change.high_ns !== null && (
        <span class="change-interval" style={between(change.low_ns, change.high_ns)} />
      )}
    </span>
  );
}
