import { MISSING } from "../format";
import "./Quantity.css";

/** A formatted number whose unit has a slot of its own, so that digits line up down a column. */
export function Quantity({ text }: { text: string }) {
  const [digits, unit] = text.split(" ");
  return (
    <span class={text === MISSING ? "muted" : undefined}>
      {digits}
      {unit && (
        <span
          class="unit"
          data-of={unit.endsWith("B/s") ? "rate" : unit.endsWith("B") ? "size" : "time"}
        >
          {` ${unit}`}
        </span>
      )}
    </span>
  );
}
