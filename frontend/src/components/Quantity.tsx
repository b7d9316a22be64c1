import { MISSING } from "../format";
import "./Quantity.css";

const SLOTS = [
  ["B/s", "rate"],
  ["B", "size"],
  ["FLOP", "flops"],
  ["FLOP/s", "flop-rate"],
] as const;

/** A formatted number whose unit has a slot of its own, so that digits line up down a column. */
export function Quantity({ text }: { text: string }) {
  const [digits, unit] = text.split(" ");
  return (
    <span class={text === MISSING ? "muted" : undefined}>
      {digits}
      {unit && (
        <span class="unit" data-of={SLOTS.find(([ending]) => unit.endsWith(ending))?.[1] ?? "time"}>
          {` ${unit}`}
        </span>
      )}
    </span>
  );
}
