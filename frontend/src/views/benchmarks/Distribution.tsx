import { useRef } from "preact/hooks";
import { useSize } from "../../components/useSize";
import { plural } from "../../format";
import { cssColor } from "../../theme";
import { extent, roundScale } from "../../components/scale";
import { formatCall, type Series } from "./series";

const SIDE = 34;
const HEIGHT = 158;
const LABEL = 18;

/** A histogram for each series, one above the other on the same axis. */
export function Distribution({ series }: { series: Series[] }) {
  const box = useRef<HTMLDivElement>(null);
  const width = Math.max(useSize(box).width, 4 * SIDE);
  const scale = roundScale(...extent(series.flatMap(({ timing }) => timing.results_ns)), 5);
  const [low, high] = extent(scale.ticks);
  const x = (share: number) => SIDE + share * (width - 2 * SIDE);
  const bins = (scale.ticks.length - 1) * (series[0]!.timing.repeats > 30 ? 10 : 5);
  const edge = (bin: number) => formatCall(low + ((high - low) * bin) / bins);
  const counts = series.map(({ timing }) => {
    const found = new Array<number>(bins).fill(0);
    for (const time of timing.results_ns) {
      found[Math.min(Math.max(Math.floor(scale.place(time) * bins), 0), bins - 1)]!++;
    }
    return found;
  });
  const rowHeight = HEIGHT / series.length;
  const unit = (rowHeight - LABEL) / Math.max(...counts.flat());

  return (
    <div ref={box} class="bench-chart">
      <svg
        role="img"
        aria-label="How many repeats took how long"
        width={width}
        height={HEIGHT + 20}
      >
        {series.map(({ timing, color }, row) => {
          const median = scale.place(timing.p50_ns);
          return (
            <g key={color} transform={`translate(0 ${(row + 1) * rowHeight})`}>
              <path class="grid" d={`M${x(0)},0H${x(1)}`} />
              {counts[row]!.map((count, bin) => (
                <rect
                  key={bin}
                  x={x(bin / bins)}
                  y={-count * unit}
                  width={Math.max(x(1 / bins) - SIDE - 1, 1)}
                  height={count * unit}
                  style={{ fill: cssColor(color) }}
                >
                  <title>{`${plural(count, "repeat")} from ${edge(bin)} to ${edge(bin + 1)}`}</title>
                </rect>
              ))}
              <path class="median" d={`M${x(median)},0V${4 - rowHeight}`} />
              <text
                x={x(median) + (median > 0.7 ? -4 : 4)}
                y={14 - rowHeight}
                text-anchor={median > 0.7 ? "end" : "start"}
              >
                median {formatCall(timing.p50_ns)}
              </text>
            </g>
          );
        })}
        {scale.ticks.map((tick) => (
          <text key={tick} x={x(scale.place(tick))} y={HEIGHT + 15} text-anchor="middle">
            {formatCall(tick)}
          </text>
        ))}
      </svg>
    </div>
  );
}
