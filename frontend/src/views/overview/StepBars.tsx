/** Each step's ledger as a stacked bar. Clicking one picks that step. */
import { useMemo, useRef, useState } from "preact/hooks";
import { offline } from "../../api";
import { Swatch } from "../../components/marks";
import { roundScale } from "../../components/scale";
import { Tooltip } from "../../components/Tooltip";
import { useSize } from "../../components/useSize";
import { formatTime } from "../../format";
import { LEDGER_PARTS, sharesOf } from "../../ledger";
import { pickStep, rank, step } from "../../state";
import { cssColor } from "../../theme";
import type { Shift, StepRow } from "./overview";

const HEIGHT = 130;
const TOP = 18;
const LEFT = 54;
const RIGHT = 8;
const AXIS = 18;
const WIDEST = 96;
const NARROWEST = 2;
const LABEL_WIDTH = 44;
const SHIFT_LABEL_WIDTH = 84;
const SHIFT_NAMES = { warmup: "warm-up ends", change: "jump", drift: "drift begins" };

export function StepBars(props: { steps: StepRow[]; shifts: Shift[]; onPick: () => void }) {
  const { steps, shifts } = props;
  const box = useRef<HTMLDivElement>(null);
  const { width } = useSize(box);
  const [pointer, setPointer] = useState<{ x: number; y: number; row: StepRow }>();
  const pitch = Math.min(Math.max(width - LEFT - RIGHT, 1) / steps.length, WIDEST);
  const gap = pitch > 4 ? pitch * 0.15 : 0;
  const tallest = steps.reduce((most, row) => Math.max(most, row.wall_ns), 1);
  const scale = roundScale(0, tallest, 5);
  const y = (ns: number) => TOP + HEIGHT * (1 - scale.place(ns));
  const x = (index: number) => LEFT + index * pitch;
  const perBar = Math.ceil(NARROWEST / pitch);
  const bars = useMemo(() => slowestOfEach(perBar, steps), [perBar, steps]);
  const barPitch = pitch * perBar;
  const rowAt = (event: MouseEvent) =>
    bars[Math.floor((event.clientX - box.current!.getBoundingClientRect().x - LEFT) / barPitch)];

  // One path for each colour, so that thousands of steps are still few elements.
  const heights = bars.map(() => 0);
  const paths = LEDGER_PARTS.map(([field, color]) => {
    const shapes = bars.map((row, index) => {
      const [low, ns] = [heights[index]!, row.ledger[field] ?? 0];
      heights[index] = low + ns;
      return ns
        ? `M${x(index * perBar)} ${y(low)}V${y(low + ns)}h${barPitch - gap}V${y(low)}z`
        : "";
    });
    return <path key={field} d={shapes.join("")} fill={cssColor(color)} />;
  });
  const labelEvery = Math.ceil(LABEL_WIDTH / pitch);
  const shiftPlaces = shifts.map((it) => x(it.kind === "warmup" ? it.end : it.start) - gap / 2);
  const picked = steps.findIndex((row) => row.number === step.value);

  return (
    <div ref={box} class="step-bars">
      <svg
        role="img"
        aria-label={`Where the wall time of each of ${steps.length} steps went`}
        width={width}
        height={TOP + HEIGHT + AXIS}
        onPointerMove={(event) => {
          const row = rowAt(event);
          setPointer(row && { x: event.clientX, y: event.clientY, row });
        }}
        onPointerLeave={() => setPointer(undefined)}
        onClick={(event) => {
          const number = rowAt(event)?.number;
          if (number === undefined) return;
          const next = number === step.value ? null : number;
          if (offline?.hasFigures(next, rank.value) === false) return;
          props.onPick();
          pickStep(next);
        }}
      >
        {scale.ticks.map((ns) => (
          <g key={ns}>
            <line x1={LEFT - 4} x2={x(steps.length)} y1={y(ns)} y2={y(ns)} />
            <text x={LEFT - 8} y={y(ns) + 4} text-anchor="end">
              {ns ? formatTime(ns).replace(".00", "") : 0}
            </text>
          </g>
        ))}
        {paths}
        {steps.map(
          (row, index) =>
            index % labelEvery === 0 && (
              <text key={index} x={x(index + 0.5) - gap / 2} y={y(0) + 14} text-anchor="middle">
                {row.number}
              </text>
            ),
        )}
        {shifts.map(({ kind, start }, index) => {
          const at = shiftPlaces[index]!;
          const hasRoom = (shiftPlaces[index + 1] ?? Infinity) - at >= SHIFT_LABEL_WIDTH;
          return (
            <g key={start} class="shift">
              <line x1={at} x2={at} y1={2} y2={y(0)} />
              {hasRoom && (
                <text x={at + 4} y={12}>
                  {SHIFT_NAMES[kind]}
                </text>
              )}
            </g>
          );
        })}
        {picked >= 0 && (
          <rect class="picked" x={x(picked)} y={TOP} width={pitch - gap} height={HEIGHT} />
        )}
      </svg>
      {perBar > 1 && width > 0 && <p class="muted">Each bar is the slowest of {perBar} steps.</p>}
      {pointer && <StepTooltip {...pointer} />}
    </div>
  );
}

/** Bars thinner than a pixel would fade, and a slow step with them. */
function slowestOfEach(count: number, steps: StepRow[]): StepRow[] {
  return Array.from({ length: Math.ceil(steps.length / count) }, (_, bar) =>
    steps.slice(bar * count, (bar + 1) * count).reduce((a, b) => (b.wall_ns > a.wall_ns ? b : a)),
  );
}

function StepTooltip({ x, y, row }: { x: number; y: number; row: StepRow }) {
  return (
    <Tooltip x={x} y={y}>
      <strong>
        Step {row.number}
        {row.count > 1 && ` (×${row.count})`}: {formatTime(row.wall_ns)}
        {row.warm_up && ", warm-up"}
      </strong>
      {sharesOf(row.ledger)
        .filter(({ ns }) => ns > 0)
        .map(({ color, name, ns }) => (
          <div key={name}>
            <Swatch color={color} /> {name} {formatTime(ns)}
          </div>
        ))}
    </Tooltip>
  );
}
