/** The toolbar, and the keys that do the same and more. */
import { batch, useComputed } from "@preact/signals";
import { Button, Checkbox, SearchBox, Toolbar } from "../../components/controls";
import { formatCount } from "../../format";
import { useShortcuts } from "../../shortcuts";
import { criticalPath, step } from "../../state";
import { bookkeeping, pickedKinds, search } from "./settings";
import type { Timeline } from "./timeline";

const ZOOM_STEP = 2;
const DIRECTIONS = {
  ArrowLeft: "left",
  ArrowRight: "right",
  ArrowUp: "up",
  ArrowDown: "down",
} as const;

export function Controls({ timeline }: { timeline: Timeline }) {
  const { view } = timeline;
  const { captures, has_bookkeeping, has_frames } = view.outline.value;
  const cannotFit = useComputed(() => timeline.selectedSpan.value === null).value;
  const fitAll = () => view.fit(view.everything.value);
  const go = (backwards: boolean) => timeline.goToOccurrence(backwards ? "previous" : "next");
  const find = (text: string) =>
    batch(() => {
      pickedKinds.value = "";
      search.value = text;
    });

  useShortcuts("Timeline", [
    { keys: ["w", "s", "Wheel"], description: "Zoom in, zoom out" },
    { keys: ["a", "d", "Drag"], description: "Pan" },
    {
      keys: ["PageUp", "PageDown"],
      description: "Scroll the lanes (also Shift + wheel)",
      run: ({ key }) => view.scroll(view.room.value * (key === "PageUp" ? -0.8 : 0.8)),
    },
    { keys: ["z"], description: "Fit the whole run", run: fitAll },
    {
      keys: ["f"],
      description: "Fit the selection or the measured range",
      run: () => timeline.fitSelection(),
    },
    {
      keys: ["[", "]"],
      description: "Previous, next capture",
      run: ({ key }) => view.fitCapture(key === "[" ? -1 : 1),
    },
    {
      keys: ["n", "p"],
      description: "Next, previous highlighted event",
      run: ({ key }) => go(key === "p"),
    },
    {
      keys: Object.keys(DIRECTIONS),
      description: "Select the event beside, above or below",
      run: ({ key }) => timeline.walk(DIRECTIONS[key as keyof typeof DIRECTIONS]),
    },
    {
      keys: ["l"],
      description: "Follow the arrow between launch and kernel",
      run: () => timeline.followLink(),
    },
    {
      keys: ["m"],
      description: "Measure the selected event, extend to it, or clear (also Shift + drag)",
      run: () => timeline.measureSelection(),
    },
  ]);

  const none = !timeline.occurrence.value?.count;
  return (
    <Toolbar>
      <span class="timeline-cluster">
        <SearchBox label="Search events" value={search.value} onChange={find} onEnter={go} />
        <Button label="Previous highlighted event" disabled={none} onClick={() => go(true)}>
          ‹
        </Button>
        <Button label="Next highlighted event" disabled={none} onClick={() => go(false)}>
          ›
        </Button>
      </span>
      <div class="timeline-occurrences muted" role="status">
        <Occurrences timeline={timeline} />
      </div>
      <Checkbox
        label="Critical path"
        title="The chain of work that the end waited for, inferred from the order of events"
        value={criticalPath.value}
        onChange={(value) =>
          batch(() => {
            find("");
            criticalPath.value = value;
          })
        }
      />
      {captures.length > 1 && <Captures timeline={timeline} />}
      <span class="timeline-cluster">
        <Button
          label="Zoom out"
          title="Zoom out (S, or the wheel)"
          onClick={() => view.zoom(ZOOM_STEP)}
        >
          −
        </Button>
        <Button
          label="Zoom in"
          title="Zoom in (W, or the wheel)"
          onClick={() => view.zoom(1 / ZOOM_STEP)}
        >
          +
        </Button>
        <Button title="Fit the whole run (Z)" onClick={fitAll}>
          Fit all
        </Button>
        <Button
          title="Fit the selection or the measured range (F)"
          disabled={cannotFit}
          onClick={() => timeline.fitSelection()}
        >
          Fit selection
        </Button>
      </span>
      {has_bookkeeping && (
        <Checkbox
          label={has_frames ? "Python frames" : "Bookkeeping"}
          title={`Show ${has_frames ? "Python's calls and " : ""}the runtime's own housekeeping too`}
          value={bookkeeping.value}
          onChange={(value) => (bookkeeping.value = value)}
        />
      )}
    </Toolbar>
  );
}

function Occurrences({ timeline }: { timeline: Timeline }) {
  const located = timeline.occurrence.value;
  if (!located) return null;
  const { position, count, hidden } = located;
  return (
    <>
      {count ? `${formatCount(position + 1)} of ${formatCount(count)}` : "No events"}
      {step.value !== null && ` in step ${step.value}`}
      {hidden > 0 && ` (${formatCount(hidden)} in bookkeeping)`}
    </>
  );
}

function Captures({ timeline: { view } }: { timeline: Timeline }) {
  const [index, count] = [view.capture.value, view.outline.value.captures.length];
  return (
    <span class="timeline-cluster">
      <Button label="Previous capture" disabled={index === 0} onClick={() => view.fitCapture(-1)}>
        ‹
      </Button>
      <Button title="Fit this capture" onClick={() => view.fitCapture(0)}>
        Capture {index + 1} of {count}
      </Button>
      <Button
        label="Next capture"
        disabled={index === count - 1}
        onClick={() => view.fitCapture(1)}
      >
        ›
      </Button>
    </span>
  );
}
