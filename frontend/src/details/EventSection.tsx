import { Estimate, Swatch } from "../components/marks";
import { Name } from "../components/Name";
import { formatBytes, formatRate, formatTime, shorten } from "../format";
import { selection } from "../state";
import { describeKind } from "./kinds";
import { CopyButton, Fact, Section } from "./parts";
import type { EventFacts } from "./types";

const COPIES = ["h2d", "d2h", "d2d", "other_copy"];

/** `title` is the panel's own, which the event's name need not repeat. */
export function EventSection({ event, title }: { event: EventFacts; title: string }) {
  const { label, color } = describeKind(event.kind);
  const name = event.short_name ?? event.name;
  const isCopy = COPIES.includes(event.kind);
  const rate =
    isCopy && event.bytes && event.duration_ns ? (event.bytes / event.duration_ns) * 1e9 : null;
  const estimate = event.estimated_duration && <Estimate />;
  // The shape and the detail are text for exports, and would repeat these arguments.
  const has = (name: string) => event.arguments.some((argument) => argument.name === name);
  const selectCause = () =>
    (selection.value = { by: "node", key: event.cause_key, event: event.cause_event });
  return (
    <Section title="This event">
      <dl class="facts">
        <Fact name="Name">
          {name !== title && (
            <>
              {shorten(name, 160)} <CopyButton text={event.name} small />
            </>
          )}
        </Fact>
        <Fact name="Kind">
          <Swatch color={color} />
          {label}
        </Fact>
        <Fact name="Duration">
          {estimate}
          {formatTime(event.duration_ns)}
        </Fact>
        <Fact name="Start" help="From the start of the run">
          {event.estimated_start && <Estimate reason="Its position is estimated, not measured" />}
          {(event.start_ns / 1e6).toLocaleString("en-US", {
            minimumFractionDigits: 3,
            maximumFractionDigits: 6,
          })}{" "}
          ms
        </Fact>
        <Fact name="Step">{event.step?.toString()}</Fact>
        <Fact name="Lane">
          {event.device}, {shorten(event.lane)}
          {event.rank > 0 && `, rank ${event.rank}`}
        </Fact>
        <Fact name={isCopy ? "Moved" : "Allocated"}>
          {event.bytes !== null && formatBytes(event.bytes)}
        </Fact>
        <Fact name="Rate">
          {rate !== null && (
            <>
              {estimate}
              {formatRate(rate)}
            </>
          )}
        </Fact>
        <Fact name="Host memory">{event.host_memory}</Fact>
        <Fact name="Started by">
          {event.cause && (
            <button type="button" class="link" onClick={selectCause}>
              {shorten(event.cause, 160)}
            </button>
          )}
        </Fact>
        <Fact name="Called from" help="Your own frames, the innermost first">
          {event.called_from.length > 0 &&
            event.called_from.map((frame, index) => (
              <div key={index}>
                <Name name={frame} />
              </div>
            ))}
        </Fact>
        <Fact name="Delay" help="From the start of what started it to its own start">
          {event.delay_ns !== null && formatTime(event.delay_ns)}
        </Fact>
        {event.arguments.map(({ name, title, text }) => (
          <Fact key={name} name={title}>
            {shorten(text, 400)}
          </Fact>
        ))}
        <Fact name="Input shapes">
          {event.shape && !has("inputs") && <code>{shorten(event.shape, 400)}</code>}
        </Fact>
        <Fact name="Detail">
          {!(has("grid") && event.detail.startsWith("grid ")) && shorten(event.detail, 1000)}
        </Fact>
      </dl>
    </Section>
  );
}
