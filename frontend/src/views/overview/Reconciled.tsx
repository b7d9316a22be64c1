/** From the sums of host and device time to the wall time, one difference at a time. */
import { Quantity } from "../../components/Quantity";
import { Section } from "../../components/report/Report";
import { formatTime } from "../../format";
import { cssColor, type ColorName } from "../../theme";
import type { Reconciliation } from "./overview";

const TERMS: readonly [keyof Reconciliation & `${string}_ns`, sign: 1 | -1, ColorName, string][] = [
  ["host_ns", 1, "host", "Host work, summed over threads"],
  ["device_ns", 1, "device", "Kernels and copies, summed"],
  ["host_parallel_ns", -1, "host", "Ran in parallel on host threads"],
  ["device_parallel_ns", -1, "device", "Ran in parallel on the device"],
  ["overlap_ns", -1, "muted", "Host and device overlapped"],
  ["waiting_ns", 1, "waiting", "The host waited, and nothing ran"],
  ["idle_ns", 1, "idle", "Idle: nothing recorded ran"],
];

export function Reconciled({ terms, divisor }: { terms: Reconciliation; divisor: number }) {
  const whole = Math.max((terms.host_ns ?? 0) + terms.device_ns, terms.wall_ns);
  const percent = (ns: number) => `${(100 * ns) / whole}%`;
  let level = 0;
  const rows = TERMS.filter(([field]) => terms[field]).map(([field, sign, color, name]) => {
    const [ns, isFirst] = [terms[field]!, level === 0];
    const from = Math.min(level, level + sign * ns);
    level += sign * ns;
    return (
      <>
        <span>{name}</span>
        <span class="time-bar">
          <span
            class={sign < 0 ? "subtracted" : undefined}
            style={{ marginLeft: percent(from), width: percent(ns), "--fill": cssColor(color) }}
          />
        </span>
        <span class="numeric">
          {isFirst ? "" : sign < 0 ? "− " : "+ "}
          <Quantity text={formatTime(ns / divisor)} />
        </span>
      </>
    );
  });
  return (
    <Section title="Why the sums are not the wall time">
      <div class="bar-list reconciled">
        {rows}
        <strong>Wall time</strong>
        <span class="time-bar">
          <span style={{ width: percent(terms.wall_ns), "--fill": cssColor("muted") }} />
        </span>
        <strong class="numeric">
          = <Quantity text={formatTime(terms.wall_ns / divisor)} />
        </strong>
      </div>
    </Section>
  );
}
