import { useRef, useState } from "preact/hooks";
import { Legend } from "../../components/marks";
import { Tooltip } from "../../components/Tooltip";
import { useSize } from "../../components/useSize";
import {
  formatCount,
  formatFlopRate,
  formatRate,
  formatShare,
  formatTime,
  shorten,
} from "../../format";
import { cssColor, type ColorName } from "../../theme";
import { ceilingsOf, logScale, type Point, type Roofline, type Row } from "./geometry";

const MARGIN = { left: 96, right: 16, top: 10, bottom: 40 };
const [SMALLEST, LARGEST] = [3, 18];
const [LABEL_HEIGHT, LETTER_WIDTH] = [14, 6.4];
const COLORS: Partial<Record<Row["kind"], ColorName>> = {
  matmul: "device",
  convolution: "d2h",
  attention: "communication",
  normalization: "h2d",
  elementwise: "host",
  reduction: "otherCopy",
  optimizer: "launch",
};
const colorOf = (kind: Row["kind"]) => COLORS[kind] ?? "waiting";

interface Props {
  points: Point[];
  roofs: Roofline["roofs"];
  isSelected: (row: Row) => boolean;
  onSelect: (row: Row) => void;
}

export function Plot(props: Props) {
  const stage = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(stage);
  const kinds = [...new Set(props.points.map(({ kind }) => kind))];
  return (
    <div class="roofline">
      <div ref={stage} class="roofline-stage">
        {width > 0 && <Drawing {...props} width={width} height={height} />}
      </div>
      <Legend items={kinds.map((kind) => ({ color: colorOf(kind), label: kind }))}>
        <span class="muted">A point’s area is its time. Rows without FLOPs are not drawn.</span>
      </Legend>
    </div>
  );
}

function Drawing(props: Props & { width: number; height: number }) {
  const { points, roofs, width, height, isSelected } = props;
  const [hover, setHover] = useState<{ point: Point; x: number; y: number }>();
  const ceilings = ceilingsOf(roofs).toSorted((a, b) => b.peak - a.peak);
  const ridges = ceilings.flatMap(({ peak, bandwidth }) => (bandwidth ? [peak / bandwidth] : []));
  const labels = ceilings.map(({ label, peak }) => `${formatFlopRate(peak)} ${label}`);
  const labelWidth = Math.max(0, ...labels.map(({ length }) => length * LETTER_WIDTH));
  const right = width - MARGIN.right - Math.min(labelWidth, width / 4);
  const bottom = height - MARGIN.bottom;
  const across = logScale([...points.map(({ intensity }) => intensity), ...ridges], width / 90);
  const up = logScale(
    [...points.map(({ flops_per_s }) => flops_per_s), ...ceilings.map(({ peak }) => peak)],
    height / 44,
  );
  const x = (intensity: number) => MARGIN.left + across.place(intensity) * (right - MARGIN.left);
  const y = (rate: number) => bottom - up.place(rate) * (bottom - MARGIN.top);
  const [leftmost, rightmost] = across.ends;
  // Labels of peaks that lie close together move down, one below the other.
  const labelTops: number[] = [];
  for (const { peak } of ceilings)
    labelTops.push(Math.max(y(peak), (labelTops.at(-1) ?? -Infinity) + LABEL_HEIGHT));
  const longest = points[0]!.time_ns;
  const radius = ({ time_ns }: Point) => Math.max(LARGEST * Math.sqrt(time_ns / longest), SMALLEST);

  /** The memory's roof rises from the left or the lower edge, to the highest peak. */
  const slope = (bandwidth: number, peak: number) => {
    const from = Math.max(leftmost, up.ends[0] / bandwidth);
    const to = Math.min(peak / bandwidth, rightmost);
    const [x1, y1, x2, y2] = [x(from), y(from * bandwidth), x(to), y(to * bandwidth)];
    const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    return (
      from < to && (
        <g key={bandwidth}>
          <line class="roof" {...{ x1, y1, x2, y2 }} />
          <text
            transform={`translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${angle})`}
            y={-6}
            text-anchor="middle"
          >
            Memory: {formatRate(bandwidth)}
          </text>
        </g>
      )
    );
  };

  return (
    <>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label="Achieved FLOP/s against FLOPs per byte. The table below has the same figures."
      >
        {across.ticks.map((tick) => (
          <g key={tick}>
            <line class="grid" x1={x(tick)} x2={x(tick)} y1={MARGIN.top} y2={bottom} />
            <text class="tick" x={x(tick)} y={bottom + 16} text-anchor="middle">
              {tick < 1 ? tick.toPrecision(1) : formatCount(tick)}
            </text>
          </g>
        ))}
        {up.ticks.map((tick) => (
          <g key={tick}>
            <line class="grid" x1={MARGIN.left} x2={right} y1={y(tick)} y2={y(tick)} />
            <text class="tick" x={MARGIN.left - 8} y={y(tick) + 4} text-anchor="end">
              {formatFlopRate(tick).replace(".00", "")}
            </text>
          </g>
        ))}
        <text class="tick" x={(MARGIN.left + right) / 2} y={height - 6} text-anchor="middle">
          FLOPs per byte
        </text>
        {roofs.map(({ bytes_per_s, flops_per_s }) => {
          const peaks = Object.values(flops_per_s);
          return bytes_per_s && slope(bytes_per_s, peaks.length ? Math.max(...peaks) : up.ends[1]);
        })}
        {ceilings.map(({ label, peak, bandwidth }, index) => {
          const from = bandwidth ? x(peak / bandwidth) : MARGIN.left;
          return (
            <g key={label}>
              <line class="roof" x1={from} x2={right} y1={y(peak)} y2={y(peak)} />
              <text x={right + 6} y={labelTops[index]! + 4}>
                {labels[index]}
              </text>
            </g>
          );
        })}
        {[...points.filter((point) => !isSelected(point)), ...points.filter(isSelected)].map(
          (point) => (
            <circle
              key={point.key}
              data-key={point.key}
              class={isSelected(point) ? "selected" : undefined}
              cx={x(point.intensity)}
              cy={y(point.flops_per_s)}
              r={radius(point)}
              fill={cssColor(colorOf(point.kind))}
              onClick={() => props.onSelect(point)}
              onPointerMove={({ clientX, clientY }) => setHover({ point, x: clientX, y: clientY })}
              onPointerLeave={() => setHover(undefined)}
            />
          ),
        )}
      </svg>
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <Facts point={hover.point} />
        </Tooltip>
      )}
    </>
  );
}

function Facts({ point }: { point: Point }) {
  const { name, time_ns, flops_per_s, bytes_per_s, bound, roof_share, saving_ns } = point;
  return (
    <>
      <strong>{shorten(name, 120)}</strong>
      <div>
        {formatTime(time_ns)} at {formatFlopRate(flops_per_s)} and {formatRate(bytes_per_s)}
      </div>
      {bound && (
        <div>
          Bound by {bound}, at {formatShare(roof_share)} of its roof. There it would save ~
          {formatTime(saving_ns)}.
        </div>
      )}
      {(point.bandwidth_share ?? 0) > 1 && <div>It beats the memory, so a cache served it.</div>}
    </>
  );
}
