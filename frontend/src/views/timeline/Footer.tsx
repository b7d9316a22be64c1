/** The legend, whose entries highlight their events, and a line about what is selected. */
import { batch } from "@preact/signals";
import { formatCount, formatTime, plural } from "../../format";
import { palette } from "../../theme";
import { categoriesOf, type Category } from "./categories";
import { fitLabel } from "./labels";
import { describeMeasured } from "./measured";
import { pickedKinds, search } from "./settings";
import { lengthOf } from "./time";
import type { Timeline } from "./timeline";

const MERGED =
  "Several events share a pixel. The colour is the longest one's, the solid part grows with its " +
  "length, and the pale part is darker the busier the pixel is. Zoom in to tell them apart.";
const ESTIMATED =
  "The position or the duration was not measured, such as device work placed inside its host call " +
  "because the two clocks have no sync point. Point at an event to see which.";

export function CategorySwatch({ category }: { category: Category }) {
  return <span class="swatch" style={{ background: category.color(palette.value) }} />;
}

export function Footer({ timeline }: { timeline: Timeline }) {
  const { lanes, estimates } = timeline.view.outline.value;
  const pick = (kinds: string) =>
    batch(() => {
      search.value = "";
      pickedKinds.value = pickedKinds.value === kinds ? "" : kinds;
    });
  return (
    <div class="timeline-footer">
      <div class="legend" role="group" aria-label="Legend">
        {categoriesOf([...new Set(lanes.flatMap((lane) => lane.kinds))]).map((category) => (
          <button
            type="button"
            key={category.label}
            title="Highlight these events"
            aria-pressed={pickedKinds.value === category.kinds.join()}
            onClick={() => pick(category.kinds.join())}
          >
            <CategorySwatch category={category} />
            {category.label}
          </button>
        ))}
        <span title={MERGED}>
          <span class="swatch timeline-merged" />
          Several to a pixel
        </span>
        {estimates && (
          <span title={ESTIMATED}>
            <span class="swatch timeline-hatched" />
            Estimated position or duration
          </span>
        )}
      </div>
      <Status timeline={timeline} />
    </div>
  );
}

function Status({ timeline }: { timeline: Timeline }) {
  const { event, links = [], link_count = 0 } = timeline.focus.value ?? {};
  const measured = timeline.measured.value;
  const parts = [
    measured && `Measured ${describeMeasured(measured)}`,
    event && `${event.estimated_duration ? "~" : ""}${formatTime(lengthOf(event))}`,
    event?.row === null &&
      `hidden with the ${event.kind === "frame" ? "Python frames" : "bookkeeping"}`,
    link_count > links.length &&
      `the first ${formatCount(links.length)} of ${plural(link_count, "arrow")}`,
    event && fitLabel(event.name, 48),
  ];
  return (
    <div class="timeline-status" role="status">
      {timeline.error.value ? (
        <span class="timeline-error">{timeline.error.value}</span>
      ) : (
        parts.filter(Boolean).join(" · ")
      )}
    </div>
  );
}
