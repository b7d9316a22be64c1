/** The tooltip of the event or step under the pointer. */
import { useSignal, useSignalEffect } from "@preact/signals";
import { useRef } from "preact/hooks";
import { Estimate } from "../../components/marks";
import { Tooltip } from "../../components/Tooltip";
import { formatBytes, formatCount, formatTime, shorten } from "../../format";
import { categoryOf, COPY_KINDS } from "./categories";
import { CategorySwatch } from "./Footer";
import { hovering } from "./gestures";
import { stepName } from "./paintGuides";
import type { Described, Found } from "./server";
import { exactTime, lengthOf } from "./time";
import type { Timeline } from "./timeline";

const DELAY_MS = 25;
const NAME_LENGTH = 240;

export function Hover({ timeline }: { timeline: Timeline }) {
  const found = useSignal<Found | null>(null);
  const lastRange = useRef<unknown>(null);
  useSignalEffect(() => {
    const [at, range] = [hovering.value, timeline.view.range.value];
    if (!at || range !== lastRange.current) found.value = null;
    lastRange.current = range;
    if (!at) return;
    let wanted = true;
    const settle = (answer: Found | null) => wanted && (found.value = answer);
    // A failure shows when the window fails too, and needs no tooltip.
    const look = () => void timeline.eventAt(at.x, at.y).then(settle, () => settle(null));
    const timer = setTimeout(look, DELAY_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  });

  const at = hovering.value;
  if (!at) return null;
  const step = timeline.view.stepAt(at.x, at.y);
  const event = found.value?.event;
  if (!step && !event) return null;
  return (
    <Tooltip x={at.clientX} y={at.clientY}>
      {step ? (
        <>
          <strong>{stepName(step)}</strong>
          <div>Step time {formatTime(step.time_ns)}</div>
          <div class="muted">Its mark lasts {formatTime(lengthOf(step))}</div>
          <div class="muted">Click to fit it, with the device work that it launched.</div>
        </>
      ) : (
        event && <EventFacts event={event} among={found.value?.count ?? 1} />
      )}
    </Tooltip>
  );
}

function EventFacts({ event, among }: { event: Described; among: number }) {
  const isFrame = event.kind === "frame";
  const category = categoryOf(isFrame ? "bookkeeping" : event.kind);
  const facts = [
    ["Operator", event.key !== event.name && shorten(event.key, NAME_LENGTH)],
    ["Type", event.type !== event.name && shorten(event.type)],
    [
      COPY_KINDS.includes(event.kind) ? "Copied" : "Allocated",
      event.size !== null && formatBytes(event.size),
    ],
    ["Step", event.step !== null && String(event.step)],
  ] as const;
  return (
    <>
      <strong>{shorten(event.name, NAME_LENGTH)}</strong>
      <dl class="timeline-facts">
        <dt>Kind</dt>
        <dd>
          <CategorySwatch category={category} /> {isFrame ? "Python frame" : category.label}
        </dd>
        <dt>Duration</dt>
        <dd>
          {event.estimated_duration && <Estimate />}
          {formatTime(lengthOf(event))}
        </dd>
        <dt>Start</dt>
        <dd>
          {event.estimated_start && <Estimate />}
          {exactTime(event.start)}
        </dd>
        {facts.flatMap(([name, value]) => (value ? [<dt>{name}</dt>, <dd>{value}</dd>] : []))}
      </dl>
      {event.estimated_start && (
        <p class="timeline-caution">
          Its position is estimated: the trace does not say when it started on the host’s clock.
        </p>
      )}
      {event.estimated_duration && (
        <p class="timeline-caution">Its duration is estimated, not measured.</p>
      )}
      {among > 1 && (
        <div class="muted">The longest of {formatCount(among)} events in this pixel.</div>
      )}
    </>
  );
}
