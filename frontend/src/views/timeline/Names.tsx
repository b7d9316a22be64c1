/** The column left of the canvas. Only the names in view exist. */
import { plural } from "../../format";
import { categoriesOf, COPY_KINDS } from "./categories";
import { CategorySwatch } from "./Footer";
import { axisFor } from "./paint";
import { AXIS_HEIGHT, type Band } from "./stack";
import type { Viewport } from "./viewport";

export function Names({ view }: { view: Viewport }) {
  const [top, header, { lanes, steps }] = [
    view.scrollTop.value,
    view.headerHeight.value,
    view.outline.value,
  ];
  const manyRanks = lanes[0]?.rank !== lanes.at(-1)?.rank;
  return (
    <div class="timeline-names">
      <div class="timeline-corner" style={{ height: `${header}px` }}>
        <AxisBase view={view} />
        {steps.length > 0 && <div>{manyRanks ? `Steps of rank ${view.rank.value}` : "Steps"}</div>}
      </div>
      {view.stack.value.bandsBetween(top, top + view.room.value).map((band) => (
        <Name key={band.id} band={band} top={band.top - top} view={view} />
      ))}
    </div>
  );
}

/** A component of its own, as it alone changes with every pan. */
function AxisBase({ view }: { view: Viewport }) {
  const range = view.range.value;
  const base = range && axisFor(range, view.size.value.width).base;
  return (
    <div class="timeline-base" style={{ lineHeight: `${AXIS_HEIGHT}px` }}>
      {base ? `from ${base}` : "\u00a0"}
    </div>
  );
}

function Name({ band, top, view }: { band: Band; top: number; view: Viewport }) {
  const { title, isGroup, open, lanes } = band;
  const rows = lanes[0]!.rows;
  const kinds = isGroup && open ? [] : lanes.flatMap((lane) => lane.kinds);
  const content = (
    <>
      <span class="timeline-title">{title}</span>
      {!open && (
        <span class="muted">
          {isGroup ? plural(lanes.length, "lane") : `+${plural(rows - 1, "row")}`}
        </span>
      )}
      {categoriesOf(kinds.filter((kind) => COPY_KINDS.includes(kind))).map((category) => (
        <span key={category.label} title={category.label}>
          <CategorySwatch category={category} />
        </span>
      ))}
    </>
  );
  // The name of a tall lane stays in view while any of the lane is.
  const style = {
    top: `${view.headerHeight.value + Math.max(top, 0)}px`,
    height: `${band.height + Math.min(top, 0)}px`,
  };
  return (
    <div class={isGroup ? "timeline-band timeline-group" : "timeline-band"} style={style}>
      {isGroup || rows > 1 ? (
        <button
          type="button"
          title={title}
          aria-expanded={open}
          onClick={() => view.setOpen([band.id], !open)}
        >
          {content}
        </button>
      ) : (
        <div title={title}>{content}</div>
      )}
    </div>
  );
}
