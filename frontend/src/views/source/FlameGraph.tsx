import { useMemo, useState } from "preact/hooks";
import { Tooltip } from "../../components/Tooltip";
import { formatCount, formatTime, shorten } from "../../format";
import { heat, palette, textOn } from "../../theme";
import { labelOf, layOut, type Flame, type Measure } from "./flames";

const ROW_HEIGHT = 20;
const NARROWEST = 0.001;

interface Props {
  flames: Flame[];
  measure: Measure;
  /** The function whose calls are outlined. */
  selected: string;
  onSelect: (name: string) => void;
}

export function FlameGraph({ flames, measure, selected, onSelect }: Props) {
  const [zoom, setZoom] = useState<{ flames: Flame[]; index: number }>();
  const [hover, setHover] = useState<{ flame: Flame; x: number; y: number }>();
  const focus = zoom?.flames === flames ? zoom.index : undefined;
  const bars = useMemo(
    () => layOut(flames, measure, focus).filter(({ width }) => width >= NARROWEST),
    [flames, measure, focus],
  );
  const depth = bars.reduce((deepest, bar) => Math.max(deepest, bar.depth), 0);
  return (
    <div class="flames" role="group" aria-label="Flame graph">
      <div
        style={{ height: `${(depth + 1) * ROW_HEIGHT}px` }}
        onMouseLeave={() => setHover(undefined)}
      >
        {bars.map(({ index, flame, depth, left, width }) => {
          const fill = fillOf(flame);
          return (
            <button
              key={index}
              type="button"
              aria-pressed={flame.name === selected}
              tabIndex={width > 0.02 ? 0 : -1}
              style={{
                top: `${depth * ROW_HEIGHT}px`,
                left: `${100 * left}%`,
                width: `${100 * width}%`,
                background: fill,
                color: textOn(fill),
              }}
              onMouseMove={({ clientX: x, clientY: y }) => setHover({ flame, x, y })}
              onMouseLeave={() => setHover(undefined)}
              onClick={() => {
                setZoom(index === focus ? undefined : { flames, index });
                onSelect(flame.name);
              }}
            >
              {width > 0.015 && labelOf(flame.name)}
            </button>
          );
        })}
      </div>
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <Facts flame={hover.flame} />
        </Tooltip>
      )}
    </div>
  );
}

function fillOf({ library, python_ns, host_ns }: Flame): string {
  return library ? palette.value.idle : heat(0.15 + (0.7 * python_ns) / (host_ns || 1));
}

function Facts({ flame }: { flame: Flame }) {
  const times = [
    ["Host sum", flame.host_ns],
    ["Own Python", flame.python_ns],
    ["In operators", flame.operators_ns],
    ["Device sum", flame.device_ns],
  ] as const;
  return (
    <>
      <strong>{shorten(flame.name, 200)}</strong>
      {flame.calls !== null && <div>Calls: {formatCount(flame.calls)}</div>}
      {times.map(
        ([label, time]) =>
          time > 0 && (
            <div key={label}>
              {label}: {formatTime(time)}
            </div>
          ),
      )}
    </>
  );
}
