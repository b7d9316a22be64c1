/** The wall time as one bar, whose parts add up exactly. */
import { useState } from "preact/hooks";
import type { Summary } from "../answers";
import { Estimate, Legend } from "../components/marks";
import { Tooltip } from "../components/Tooltip";
import { formatShare, formatTime } from "../format";
import { LEDGER_PARTS } from "../ledger";
import { cssColor } from "../theme";
import { divisor } from "./summary";

/** Parts too thin to see would only make the legend wrap, and the page move with it. */
const LEAST_NAMED = 0.0005;

export function Ledger({ summary, estimated }: { summary?: Summary; estimated?: boolean }) {
  const [pointer, setPointer] = useState<{ x: number; y: number; name: string }>();
  if (!summary) return <div class="ledger" />;
  const { ledger, wall_ns } = summary;
  if (!ledger || !wall_ns) return null;
  const parts = LEDGER_PARTS.filter(([field]) => ledger[field]).map(
    ([field, color, name, meaning]) => {
      const share = ledger[field]! / wall_ns;
      const time = formatTime(ledger[field]! / divisor(summary));
      return {
        color,
        name,
        share,
        label: `${name} ${formatShare(share)}`,
        title: `${time}. ${meaning}`,
      };
    },
  );
  const hovered = parts.find(({ name }) => name === pointer?.name);
  return (
    <section class="ledger" aria-label="Where the wall time went">
      <div class="ledger-bar" onPointerLeave={() => setPointer(undefined)}>
        {parts.map(({ name, color, share }) => (
          <span
            key={name}
            style={{ flexGrow: share, background: cssColor(color) }}
            onPointerMove={({ clientX, clientY }) => setPointer({ x: clientX, y: clientY, name })}
          />
        ))}
      </div>
      <Legend items={parts.filter(({ share }) => share >= LEAST_NAMED)}>
        {estimated && (
          <span>
            <Estimate reason="The position or duration of some events is estimated" />
            partly estimated
          </span>
        )}
      </Legend>
      {pointer && hovered && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <strong>{hovered.label}</strong>
          <div>{hovered.title}</div>
        </Tooltip>
      )}
    </section>
  );
}
