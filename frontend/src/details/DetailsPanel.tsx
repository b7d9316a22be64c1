import { batch } from "@preact/signals";
import { offline, useQuery, type Query } from "../api";
import { Button, Spacer } from "../components/controls";
import { Failed, Loading } from "../components/states";
import { shorten } from "../format";
import { GROUPING_NAMES } from "../components/GroupingPicker";
import { shownName } from "../names";
import { selection, step, tab, type Selection } from "../state";
import { PREFETCH } from "../views/operators/rows";
import { makeRoomFor } from "../views/operators/settings";
import { tryFaster } from "../views/whatif/scenario";
import { EventSection } from "./EventSection";
import { filtersBeside, type Filters } from "./filters";
import { NodeSections } from "./NodeSections";
import { CopyButton, Fact, SelectLink } from "./parts";
import { TimeSections } from "./TimeSections";
import type { Details } from "./types";
import "./details.css";

const VIEWS = { operators: "Table", graph: "Graph", timeline: "Timeline" };

export function DetailsPanel(props: { selected: Selection; openTab: string; predicts: boolean }) {
  const { selected, openTab, predicts } = props;
  const filters = filtersBeside(openTab);
  const { data, error, loading }: Query<Details> = useQuery("details", { ...selected, ...filters });
  // The title belongs to the figures beneath it, which stay until the next ones come.
  const { by, key } = data ?? selected;
  const title = shownName(key) || (data?.event?.short_name ?? data?.event?.name ?? "");
  const showIn = (id: string) =>
    batch(() => {
      if (id === "operators") makeRoomFor(selected);
      tab.value = id;
    });
  return (
    <aside class="details" aria-label="Details" aria-busy={loading}>
      <div class="details-head">
        <div class="line">
          <span class="details-kind">{key ? GROUPING_NAMES[by][0] : "event"}</span>
          <Spacer />
          <CopyButton text={data?.row?.name ?? (key || (data?.event?.name ?? ""))} small />
          <button
            type="button"
            class="close"
            aria-label="Clear the selection"
            title="Clear the selection (Esc)"
            onClick={() => (selection.value = null)}
          >
            ×
          </button>
        </div>
        <h2>
          {shorten(title, 180)
            .split(/(?<=\/)/)
            .flatMap((part, index) => [part, <wbr key={index} />])}
        </h2>
        <div class="details-actions">
          {Object.entries(VIEWS).map(
            ([id, label]) =>
              key &&
              id !== openTab && (
                <Button
                  key={id}
                  title={`Show it in the ${label.toLowerCase()}`}
                  onClick={() => showIn(id)}
                >
                  In {label.toLowerCase()}
                </Button>
              ),
          )}
          {!offline && predicts && data?.row && (
            <Button
              title="Predict what it would save if it were faster"
              onClick={() => tryFaster(`${by}:${key}`)}
            >
              What if
            </Button>
          )}
        </div>
      </div>
      <div class="details-body" key={title} tabIndex={0}>
        {error ? (
          <Failed error={error} />
        ) : data ? (
          <Body details={data} title={title} filters={filters} />
        ) : (
          <Loading />
        )}
      </div>
    </aside>
  );
}

function Body(props: { details: Details; title: string; filters: Filters }) {
  const { details, title, filters } = props;
  const { row, node, event, scope } = details;
  return (
    <>
      <dl class="facts">
        <Fact name="Type">
          {details.by !== "type" && shorten(row?.type ?? node?.type ?? "", 120)}
        </Fact>
        <Fact name="Fused from">{node?.fused.join(" + ")}</Fact>
        <Fact name="Device">{details.by !== "device" && (row?.device ?? node?.device)}</Fact>
        <Fact name="Runs inside">{node?.inside && <SelectLink target={node.inside} />}</Fact>
        <Fact name="Layer">{scope && <SelectLink by="scope" target={scope} />}</Fact>
        <Fact name="Phase">{details.phase}</Fact>
        <Fact name="Prefetch">{row?.prefetch && PREFETCH}</Fact>
      </dl>
      {event && <EventSection event={event} title={title} />}
      {row ? (
        <TimeSections details={details} row={row} filters={filters} />
      ) : (
        (details.key || !event) && <p class="muted">{whyUntimed(details, filters)}</p>
      )}
      {node && <NodeSections node={node} />}
    </>
  );
}

function whyUntimed({ node, steps, by, partial }: Details, { device }: Filters): string {
  if (device) return `It has no time on ${device} in the chosen steps.`;
  if (partial) return "This report holds no time for it in the chosen steps.";
  if (steps.length)
    return step.value === null
      ? "It ran outside the steps only."
      : `It did not run in step ${step.value}.`;
  if (node)
    return "No time was recorded for this node. It did not run, or was fused or folded away.";
  return by === "scope"
    ? "No time was recorded in this layer."
    : "This run has nothing of that name.";
}
