import { useSignalEffect } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useQuery, type Params } from "../../api";
import { Button } from "../../components/controls";
import { Empty, Failed, Loading } from "../../components/states";
import { useSize } from "../../components/useSize";
import { rank, run } from "../../state";
import { Controls } from "./Controls";
import { CounterTracks } from "./CounterTracks";
import { Footer } from "./Footer";
import { listen } from "./gestures";
import { Hover } from "./Hover";
import { Names } from "./Names";
import { keepPainted } from "./paint";
import type { Outline } from "./server";
import { bookkeeping } from "./settings";
import { Timeline } from "./timeline";
import "./timeline.css";

const NAMES_WIDTH = 210;

export function TimelineView() {
  // The step only says where to open: the rest of the run stays within reach.
  const params = { run: run.value, rank: rank.value, step: null, bookkeeping: bookkeeping.value };
  const { data: outline, error } = useQuery("timeline_outline", params);
  // An outline stays while the next one loads, and its rows go by the parameters that it had.
  const asked = useMemo(() => params, [outline]);
  if (error) return <Failed error={error} />;
  if (!outline) return <Loading />;
  if (outline.lanes.length)
    return <OpenTimeline key={run.value} outline={outline} params={asked} />;
  if (outline.report_only) {
    return (
      <Empty title="This run has no timeline">
        <p>
          It is a report of how long each operator took, and does not say when each one ran. Its
          times are in the Operators tab.
        </p>
      </Empty>
    );
  }
  if (outline.has_bookkeeping && !bookkeeping.value) {
    return (
      <Empty title="Only bookkeeping was recorded">
        <p>No operator ran while the profiler was on.</p>
        <Button onClick={() => (bookkeeping.value = true)}>Show the bookkeeping</Button>
      </Empty>
    );
  }
  return (
    <Empty title="This run has no timeline">
      <p>
        Its files hold no timed events. Profile at least one step to see when each operator ran.
      </p>
    </Empty>
  );
}

function OpenTimeline({ outline, params }: { outline: Outline; params: Params }) {
  const timeline = useMemo(() => new Timeline(outline, params), []);
  useLayoutEffect(() => timeline.update(outline, params), [outline]);
  useEffect(() => timeline.start(), []);
  return (
    <>
      <Controls timeline={timeline} />
      <Stage timeline={timeline} />
      <CounterTracks view={timeline.view} namesWidth={NAMES_WIDTH} />
      <Footer timeline={timeline} />
      <Hover timeline={timeline} />
    </>
  );
}

/** The browser's own scrollbar, over names and a canvas that stay put and draw what it points at. */
function Stage({ timeline }: { timeline: Timeline }) {
  const { view } = timeline;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const fullHeight = view.headerHeight.value + view.stack.value.height;

  useLayoutEffect(() => {
    view.resize({ width: Math.max(width - NAMES_WIDTH, 0), height });
    scroller.current!.scrollTop = view.scrollTop.value;
  }, [width, height, fullHeight]);
  useSignalEffect(() => {
    const [element, top] = [scroller.current, view.scrollTop.value];
    if (element && Math.abs(element.scrollTop - top) >= 1) element.scrollTop = top;
  });
  useEffect(() => keepPainted(canvas.current!, timeline), []);
  useEffect(() => listen(canvas.current!, timeline), []);

  return (
    <div
      ref={scroller}
      class="timeline-scroller"
      onScroll={(event) => (view.scrollTop.value = Math.round(event.currentTarget.scrollTop))}
    >
      <div style={{ height: `${Math.max(fullHeight, height)}px` }}>
        <div
          class="timeline-stage"
          style={{ height: `${height}px`, gridTemplateColumns: `${NAMES_WIDTH}px 1fr` }}
        >
          <Names view={view} />
          <canvas
            ref={canvas}
            class="timeline-canvas"
            tabIndex={0}
            role="application"
            aria-label="Timeline. W and S zoom, A and D pan, and the arrow keys select events."
          />
        </div>
      </div>
    </div>
  );
}
