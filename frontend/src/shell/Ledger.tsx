/** The wall time as one bar, whose parts add up exactly. */
import { useState } from "preact/hooks";
import { Estimate, Legend } from "../components/marks";
import { Tooltip } from "../components/Tooltip";
import { formatShare, formatTime } from "../format";
import { cssColor, type ColorName } from "../theme";
import { divisor, type Summary } from "./summary";

/** In order of precedence: an instant goes to the first that is active. */
const PARTS: readonly [field: string, color: ColorName, name: string, meaning: string][] = [
  ["device_compute_ns", "device", "Device compute", "A kernel was running."],
  [
    "communication_ns",
    "communication",
    "Communication",
    "Devices were communicating, and none was computing.",
  ],
  ["h2d_ns", "h2d", "Host to device", "A copy to a device was running, and no kernel."],
  ["d2h_ns", "d2h", "Device to host", "A copy to the host was running, and no kernel."],
  [
    "other_copy_ns",
    "otherCopy",
    "Other copies",
    "Another copy or a memset was running, and no kernel.",
  ],
  [
    "host_ops_ns",
    "host",
    "Host operators",
    "The host was running an operator, and no device was working.",
  ],
  [
    "launch_ns",
    "launch",
    "Launch",
    "The host was starting device work, and no device was working.",
  ],
  ["input_ns", "input", "Input", "The model was waiting for a batch."],
  ["waiting_ns", "waiting", "Waiting", "The host was blocked, and no device work was recorded."],
  [
    "idle_ns",
    "idle",
    "Idle",
    "No operator, kernel or copy was running: Python, the framework's own work, or nothing.",
  ],
];

export function Ledger({ summary, estimated }: { summary?: Summary; estimated?: boolean }) {
  const [pointer, setPointer] = useState<{ x: number; y: number; name: string }>();
  if (!summary) return <div class="ledger" />;
  const { ledger, wall_ns } = summary;
  if (!ledger || !wall_ns) return null;
  const parts = PARTS.filter(([field]) => ledger[field]).map(([field, color, name, meaning]) => {
    const share = ledger[field]! / wall_ns;
    const time = formatTime(ledger[field]! / divisor(summary));
    return {
      color,
      name,
      share,
      label: `${name} ${formatShare(share)}`,
      title: `${time}. ${meaning}`,
    };
  });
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
      <Legend items={parts}>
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
