import { cssColor, type ColorName } from "../theme";
import "./TimeBar.css";

export type Part = readonly [color: ColorName, value: number | null];

/** Parts end to end, on a scale where `whole` is the full width. */
export function TimeBar({ parts, whole }: { parts: readonly Part[]; whole: number }) {
  return (
    <span class="time-bar">
      {parts.map(([color, value]) =>
        value ? (
          <span
            key={color}
            style={{ width: `${(100 * value) / whole}%`, background: cssColor(color) }}
          />
        ) : null,
      )}
    </span>
  );
}
