/** Each repeat in the order run, with the cooldowns between them and what the sensors read. */
import { useRef, useState } from "preact/hooks";
import { Legend } from "../../components/marks";
import { Tooltip } from "../../components/Tooltip";
import { useSize } from "../../components/useSize";
import { formatCount, formatTime, shorten } from "../../format";
import { cssColor, type ColorName } from "../../theme";
import { extent, roundScale } from "../../components/scale";
import { formatCall, type Series } from "./series";

const LEFT = 68;
const TOP = 18;
const TIMES_HEIGHT = 140;
const SENSOR_HEIGHT = 36;
const GAP = 32;

interface Line {
  color: ColorName;
  values: (number | null)[];
}

export function Repeats({ series }: { series: Series[] }) {
  const box = useRef<HTMLDivElement>(null);
  const width = Math.max(useSize(box).width, 2 * LEFT);
  const [hover, setHover] = useState<{ repeat: number; x: number; y: number }>();
  const { repeats, cooldowns, readings } = series[0]!.timing;
  const sensors = Object.entries(readings);
  const bottom = TOP + TIMES_HEIGHT + sensors.length * (GAP + SENSOR_HEIGHT);
  const slot = (width - LEFT) / repeats;
  const x = (repeat: number) => LEFT + (repeat + 0.5) * slot;
  const shifts = series
    .flatMap(({ timing }) => timing.warnings)
    .filter(({ code, repeat }) => repeat !== null && code !== "cooldown_timeout");
  const onPointerMove = ({ clientX, clientY }: PointerEvent) => {
    const repeat = Math.floor((clientX - box.current!.getBoundingClientRect().left - LEFT) / slot);
    setHover(repeat >= 0 && repeat < repeats ? { repeat, x: clientX, y: clientY } : undefined);
  };

  return (
    <div ref={box} class="bench-chart">
      <svg
        role="img"
        aria-label="The time of each repeat, in order"
        width={width}
        height={bottom + 20}
        onPointerMove={onPointerMove}
        onPointerLeave={() => setHover(undefined)}
      >
        {hover && (
          <rect
            class="hovered"
            x={x(hover.repeat - 0.5)}
            y={TOP}
            width={slot}
            height={bottom - TOP}
          />
        )}
        {cooldowns.map(({ before, verified }) => (
          <path
            key={before}
            class={verified === false ? "cooldown timed-out" : "cooldown"}
            d={`M${x(before - 0.5)},${TOP}V${bottom}`}
            stroke-width={Math.min(slot / 3, 4)}
          />
        ))}
        {shifts.map(({ code, repeat }, index) => {
          const flipped = repeat! > 0.75 * repeats;
          return (
            <g key={index} class="shift" transform={`translate(${x(repeat! - 0.5)})`}>
              <path d={`M0,2V${bottom}`} />
              <text
                x={flipped ? -4 : 4}
                y={12 + 13 * index}
                text-anchor={flipped ? "end" : "start"}
              >
                {code.replace("_", " ")}
              </text>
            </g>
          );
        })}
        <Plot
          lines={series.map(({ timing, color }) => ({ color, values: timing.results_ns }))}
          {...{ x, width, top: TOP, height: TIMES_HEIGHT, format: formatCall }}
        />
        {sensors.map(([name, values], index) => {
          const top = TOP + TIMES_HEIGHT + GAP + index * (GAP + SENSOR_HEIGHT);
          return (
            <g key={name} class="sensor">
              <text x={LEFT + 4} y={top - 6}>
                {shorten(name, 60)}
              </text>
              <Plot
                lines={[{ color: "text", values }]}
                {...{ x, width, top, height: SENSOR_HEIGHT, format: formatCount }}
              />
            </g>
          );
        })}
        {roundScale(0, repeats - 1, 10)
          .ticks.filter((repeat) => Number.isInteger(repeat) && repeat < repeats)
          .map((repeat) => (
            <text key={repeat} x={x(repeat)} y={bottom + 15} text-anchor="middle">
              {repeat}
            </text>
          ))}
      </svg>
      <Legend
        items={[
          ...series.map(({ timing, color }) => ({ color, label: shorten(timing.name, 40) })),
          ...(cooldowns.some(({ verified }) => verified !== false)
            ? [{ color: "border", label: "Cooldown, not timed" } as const]
            : []),
          ...(cooldowns.some(({ verified }) => verified === false)
            ? [{ color: "error", label: "Cooldown that timed out" } as const]
            : []),
        ]}
      />
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <Facts series={series} repeat={hover.repeat} />
        </Tooltip>
      )}
    </div>
  );
}

function Plot(props: {
  lines: Line[];
  x: (repeat: number) => number;
  width: number;
  top: number;
  height: number;
  format: (value: number) => string;
}) {
  const { lines, x, top, height } = props;
  const known = lines.flatMap(({ values }) => values.filter((value) => value !== null));
  if (!known.length) return null;
  const [low, high] = extent(known);
  // Times start at 0, so that a small wobble looks small. A sensor shows its own range.
  const isSensor = height === SENSOR_HEIGHT;
  const scale = isSensor ? roundScale(low, high, 1) : roundScale(0, high, 4);
  const y = (value: number) => top + height * (1 - scale.place(value));
  const dot = Math.min(Math.max((x(1) - x(0)) / 2, 1.5), isSensor ? 3 : 6);
  return (
    <>
      {scale.ticks.map((tick) => (
        <g key={tick}>
          <path class="grid" d={`M${LEFT},${y(tick)}H${props.width}`} />
          <text x={LEFT - 6} y={y(tick) + 4} text-anchor="end">
            {props.format(tick)}
          </text>
        </g>
      ))}
      {lines.map(({ color, values }) => {
        const points = values.flatMap((value, at) =>
          value === null ? [] : `${x(at)},${y(value)}`,
        );
        return (
          <g key={color} class="line" style={{ stroke: cssColor(color) }}>
            <path d={`M${points.join("L")}`} opacity={0.5} />
            <path d={points.map((point) => `M${point}h0`).join("")} stroke-width={dot} />
          </g>
        );
      })}
    </>
  );
}

function Facts({ series, repeat }: { series: Series[]; repeat: number }) {
  const { cooldowns, readings } = series[0]!.timing;
  const cooldown = cooldowns.find(({ before }) => before === repeat);
  return (
    <>
      <strong>Repeat {repeat}</strong>
      {series.map(({ timing, color }) => (
        <div key={color}>
          {shorten(timing.name, 40)}: {formatCall(timing.results_ns[repeat] ?? NaN)}
        </div>
      ))}
      {Object.entries(readings).map(([name, values]) => (
        <div key={name}>
          {name}: {formatCount(values[repeat])}
        </div>
      ))}
      {cooldown && (
        <div>
          After a cooldown of {formatTime(cooldown.seconds * 1e9)}
          {cooldown.verified === false && ", which timed out"}
        </div>
      )}
    </>
  );
}
