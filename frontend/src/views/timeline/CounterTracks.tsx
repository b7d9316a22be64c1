/** The run's counters, under the lanes and on their axis. */
import { useEffect, useState } from "preact/hooks";
import { offline, useQuery } from "../../api";
import { Curves, formatCounter, peakOf, Readings, type Track } from "../../components/Curves";
import { Tooltip } from "../../components/Tooltip";
import { rank } from "../../state";
import "./counters.css";
import type { Span } from "./server";
import { exactTime, lengthOf } from "./time";
import type { Viewport } from "./viewport";

const HEIGHT = 48;
const HEADROOM = 4;
const SETTLE_MS = 100;

const byDevice = (a: Track, b: Track) => a.device.localeCompare(b.device, "en", { numeric: true });

export function CounterTracks({ view, namesWidth }: { view: Viewport; namesWidth: number }) {
  const range = view.range.value;
  // A report has the curves of the ranks that can be picked, which need not be all.
  const params = { step: null, warm_up: null, rank: offline ? rank.value : view.rank.value };
  const whole = useQuery("timeline_counters", params).data;
  const isCoarse = whole?.tracks.some(({ curves }) => curves.some((curve) => !curve.is_whole));
  const settled = useSettled(range);
  const wanted = isCoarse && !offline && settled;
  const span = settled && { start: Math.floor(settled.start), end: Math.ceil(settled.end) };
  const detail = useQuery("timeline_counters", wanted ? { ...params, ...span } : null);
  const shown = (settled === range && !detail.loading && detail.data) || whole;
  if (!range || !shown?.tracks.length) return null;
  const hasRanks = view.outline.value.lanes.some((lane) => lane.rank !== shown.rank);
  return (
    <div class="timeline-counters" role="region" aria-label="Counters" tabIndex={0}>
      {shown.tracks.toSorted(byDevice).map((track) => (
        <div key={`${track.device} ${track.unit}`} class="timeline-counter">
          <div style={{ width: `${namesWidth}px` }}>
            <strong>
              {hasRanks && `Rank ${shown.rank}, `}
              {track.device}
            </strong>
            <div class="muted">
              {track.curves[0]!.name}, peak {formatCounter(track, track.curves[0]!.peak)}
            </div>
          </div>
          <Plot track={track} view={view} range={range} />
        </div>
      ))}
    </div>
  );
}

function Plot({ track, view, range }: { track: Track; view: Viewport; range: Span }) {
  const [pointer, setPointer] = useState<{ x: number; y: number; offset: number } | null>(null);
  const { width } = view.size.value;
  const peak = peakOf(track);
  const time = pointer ? view.timeAt(pointer.offset) : 0;
  return (
    <>
      <svg
        width={width}
        height={HEIGHT}
        role="img"
        aria-label={`${track.curves.map((curve) => curve.name).join(" and ")} on ${track.device}`}
        onPointerMove={({ clientX, clientY, currentTarget }) =>
          setPointer({
            x: clientX,
            y: clientY,
            offset: clientX - currentTarget.getBoundingClientRect().left,
          })
        }
        onPointerLeave={() => setPointer(null)}
      >
        <Curves
          track={track}
          x={(time) => ((time - range.start) / lengthOf(range)) * width}
          y={(value) => HEIGHT - ((HEIGHT - HEADROOM) * value) / peak}
        />
        {pointer && <line x1={pointer.offset} x2={pointer.offset} y2={HEIGHT} />}
      </svg>
      {pointer && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <div>At {exactTime(Math.round(time))}</div>
          <Readings track={track} start={time} end={view.timeAt(pointer.offset + 1)} />
        </Tooltip>
      )}
    </>
  );
}

/** The value, once it has stopped changing. */
function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
