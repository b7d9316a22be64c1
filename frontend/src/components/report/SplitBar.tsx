/** One whole, split into named parts. */
import { formatShare, formatTime } from "../../format";
import { cssColor, type ColorName } from "../../theme";
import { Legend } from "../marks";

export interface Share {
  color: ColorName;
  name: string;
  ns: number;
}

export function SplitBar({ parts, legend }: { parts: readonly Share[]; legend?: boolean }) {
  const whole = parts.reduce((sum, { ns }) => sum + ns, 0);
  const shown = parts
    .filter(({ ns }) => ns > 0)
    .map((part) => ({
      ...part,
      label: `${part.name} ${formatTime(part.ns)} (${formatShare(part.ns / whole)})`,
    }));
  return (
    <div class="split">
      <div class="split-bar" role="img" aria-label={shown.map(({ label }) => label).join(", ")}>
        {shown.map(({ name, color, ns, label }) => (
          <span
            key={name}
            title={label}
            style={{ flexGrow: ns / whole, background: cssColor(color) }}
          />
        ))}
      </div>
      {legend && <Legend items={shown} />}
    </div>
  );
}
