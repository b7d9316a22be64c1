/** One device's curves. Its recordings stand side by side, without the time between them. */
import { useRef, useState } from "preact/hooks";
import type { Answer } from "../../answers";
import { curveColor, Curves, peakOf, Readings } from "../../components/Curves";
import { Legend } from "../../components/marks";
import { roundScale } from "../../components/scale";
import { Tooltip } from "../../components/Tooltip";
import { useSize } from "../../components/useSize";
import { formatBytes, formatTime } from "../../format";
import { axisOf } from "../timeline/time";

type MemoryChart = Answer<"memory_chart">;
type Panel = MemoryChart["panels"][number];

const [HEIGHT, TOP, BOTTOM, LEFT, GAP] = [220, 18, 20, 72, 14];
const FLOOR = HEIGHT - BOTTOM;
/** How far from the pointer, in pixels, a click finds a spike. */
const REACH = 2;
const LABEL_WIDTH = 90;

interface Props {
  instant: number;
  /** `null` where no other instant can be shown. */
  onPick: ((time: number) => void) | null;
}

export function Chart({ chart, ...props }: Props & { chart: MemoryChart }) {
  const box = useRef<HTMLDivElement>(null);
  const { width } = useSize(box);
  const { panels, recordings } = chart;
  const highest = Math.max(...panels.map(({ track }) => peakOf(track)), 1);
  const unit = 1024 ** Math.floor(Math.log2(highest) / 10);
  const scale = roundScale(0, highest / unit, 5);
  const y = (value: number) => FLOOR - (FLOOR - TOP) * scale.place(value / unit);
  const each = Math.max((width - LEFT + GAP) / panels.length - GAP, 1);
  return (
    <>
      <div ref={box} class="memory-chart">
        <svg width={LEFT} height={HEIGHT} aria-hidden="true">
          {scale.ticks.map((tick) => (
            <text key={tick} x={LEFT - 8} y={y(tick * unit) + 4} text-anchor="end">
              {tick ? formatBytes(tick * unit) : 0}
            </text>
          ))}
        </svg>
        {panels.map((panel) => (
          <Plot
            key={panel.start}
            {...{ panel, y, ...props }}
            width={each}
            gridLines={scale.ticks.map((tick) => y(tick * unit))}
          />
        ))}
      </div>
      <Legend
        items={(panels[0]?.track.curves ?? []).map(({ name }, index) => ({
          color: curveColor(index),
          label: name,
        }))}
      >
        {recordings > panels.length && (
          <span>
            {panels.length} of {recordings} captures. Pick a step to see another.
          </span>
        )}
        {props.onPick && <span>Click an instant to see what is live there.</span>}
      </Legend>
    </>
  );
}

function Plot(
  props: Props & { panel: Panel; width: number; y: (value: number) => number; gridLines: number[] },
) {
  const { panel, width, y, instant, onPick } = props;
  const [pointer, setPointer] = useState<{ x: number; y: number; time: number } | null>(null);
  const pixel = (panel.end - panel.start) / width;
  const x = (time: number) => (time - panel.start) / pixel;
  const timeOf = (event: MouseEvent & { currentTarget: Element }) =>
    highestNear(
      panel,
      panel.start + (event.clientX - event.currentTarget.getBoundingClientRect().left) * pixel,
      REACH * pixel,
    );
  const isHere = instant >= panel.start && instant <= panel.end;
  // Steps may crowd together, as where the host runs ahead of the device.
  const labelled: typeof panel.steps = [];
  for (const step of panel.steps) {
    const last = labelled.at(-1);
    if (!last || x(step.start) - x(last.start) >= LABEL_WIDTH / 1.5) labelled.push(step);
  }
  const axis = axisOf(panel, width / LABEL_WIDTH);
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const time = (isHere ? instant : panel.start) + 4 * REACH * pixel * (direction ?? 0);
    if (direction) onPick?.(highestNear(panel, time, REACH * pixel));
  };
  return (
    <>
      <svg
        class={onPick ? "memory-plot memory-pickable" : "memory-plot"}
        width={width}
        height={HEIGHT}
        role={onPick ? "application" : "img"}
        tabindex={onPick ? 0 : undefined}
        aria-label={`Memory of ${panel.track.device}.${onPick ? " The arrow keys move the instant." : ""}`}
        onPointerMove={(event) =>
          setPointer({ x: event.clientX, y: event.clientY, time: timeOf(event) })
        }
        onPointerLeave={() => setPointer(null)}
        onClick={(event) => onPick?.(timeOf(event))}
        onKeyDown={onKeyDown}
      >
        {props.gridLines.map((top) => (
          <line key={top} x2={width} y1={top} y2={top} />
        ))}
        {labelled.map(({ number, start }) => (
          <g key={start} transform={`translate(${x(start)})`}>
            <line y2={FLOOR} />
            <text x={4} y={11}>
              Step {number}
            </text>
          </g>
        ))}
        {axis.ticks
          .filter(({ time }) => x(time) < width - LABEL_WIDTH / 2)
          .map(({ time, label }) => (
            <g key={time} transform={`translate(${x(time)})`}>
              <line y1={FLOOR} y2={HEIGHT - 4} />
              <text x={4} y={HEIGHT - 6}>
                {label}
              </text>
            </g>
          ))}
        <Curves track={panel.track} x={x} y={y} />
        {pointer && (
          <line
            class="memory-pointer"
            x1={x(pointer.time)}
            x2={x(pointer.time)}
            y1={TOP}
            y2={FLOOR}
          />
        )}
        {isHere && (
          <line class="memory-instant" x1={x(instant)} x2={x(instant)} y1={TOP} y2={FLOOR} />
        )}
      </svg>
      {pointer && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <div>At {formatTime(pointer.time)}</div>
          <Readings track={panel.track} start={pointer.time} end={pointer.time} />
        </Tooltip>
      )}
    </>
  );
}

/** The time of the highest allocated level within reach, so that a thin spike can be picked. */
function highestNear(panel: Panel, wanted: number, reach: number): number {
  const { time, value } = panel.track.curves[0]!;
  const middle = Math.round(Math.min(Math.max(wanted, panel.start), panel.end - 1));
  let [best, highest] = [middle, -1];
  value.forEach((level, index) => {
    const [from, until] = [time[index]!, time[index + 1]!];
    if (level === null || level <= highest || from > middle + reach || until <= middle - reach)
      return;
    // Between the points of a reduced curve, the level is not the one that is drawn.
    const isExact = panel.track.curves[0]!.is_whole;
    highest = level;
    best = Math.max(isExact ? Math.min(Math.max(middle, from), until - 1) : from, panel.start);
  });
  return best;
}
