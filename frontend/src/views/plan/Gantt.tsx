/** One predicted step on the CPU, the link and the device. */
import { useState } from "preact/hooks";
import { Tooltip } from "../../components/Tooltip";
import { COPIES } from "../../copies";
import { formatBytes, formatTime, plural, shorten } from "../../format";
import { palette, textOn, type ColorName } from "../../theme";
import { Estimated } from "./Estimated";
import type { Bar, Resource } from "./types";

export const RESOURCES: Record<Resource, string> = { cpu: "CPU", link: "Link", device: "Device" };
export const KINDS: Record<Bar["kind"], { color: ColorName; label: string }> = {
  host: { color: "host", label: "Host" },
  device: { color: "device", label: "Device" },
  h2d: COPIES.h2d,
  d2h: COPIES.d2h,
  call: { color: "waiting", label: "Cost of a call" },
  outside: { color: "idle", label: "Outside the graph" },
};
const LABELLED_FROM = 0.07;

/** Two charts with one `span` can be compared by eye. */
export function Gantt({ bars, span, label }: { bars: Bar[]; span: number; label: string }) {
  const [hover, setHover] = useState<{ bar: Bar; x: number; y: number }>();
  const percent = (time: number) => `${(100 * time) / (span || 1)}%`;
  return (
    <div class="plan-gantt" role="group" aria-label={label}>
      {Object.entries(RESOURCES).map(([resource, title]) => (
        <div key={resource} class="plan-lane">
          <span class="muted">{title}</span>
          <div class="plan-track" onPointerLeave={() => setHover(undefined)}>
            {bars.map((bar, index) => {
              if (bar.resource !== resource) return null;
              const background = palette.value[KINDS[bar.kind].color];
              const place = { left: percent(bar.start_ns), width: percent(bar.duration_ns) };
              return (
                <span
                  key={index}
                  role="img"
                  aria-label={`${KINDS[bar.kind].label}: ${bar.label}, ${formatTime(bar.duration_ns)}`}
                  style={{ ...place, background, color: textOn(background) }}
                  onPointerMove={(event) => setHover({ bar, x: event.clientX, y: event.clientY })}
                >
                  {bar.duration_ns > LABELLED_FROM * span && shorten(bar.label.split("/").at(-1)!)}
                </span>
              );
            })}
          </div>
        </div>
      ))}
      <div class="plan-axis muted">
        <span>0</span>
        <span>{formatTime(span / 2)}</span>
        <span>{formatTime(span)}</span>
      </div>
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <strong>{shorten(hover.bar.label, 160)}</strong>
          <div>
            {KINDS[hover.bar.kind].label}, <Estimated time={hover.bar.duration_ns} />
            {hover.bar.resource === "link"
              ? `, ${formatBytes(hover.bar.bytes)}`
              : hover.bar.nodes > 0 && `, ${plural(hover.bar.nodes, "operator")}`}
          </div>
        </Tooltip>
      )}
    </div>
  );
}
