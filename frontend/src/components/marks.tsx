/** Small marks that mean the same in every view. */
import type { ComponentChildren } from "preact";
import { cssColor, heat, type ColorName } from "../theme";
import "./marks.css";

export function Swatch({ color }: { color: ColorName }) {
  return <span class="swatch" style={{ background: cssColor(color) }} />;
}

export function Legend(props: {
  items: readonly { color: ColorName; label: string; title?: string }[];
  /** Further entries, each a `<span>`. */
  children?: ComponentChildren;
}) {
  return (
    <div class="legend">
      {props.items.map(({ color, label, title }) => (
        <span key={label} title={title}>
          <Swatch color={color} />
          {label}
        </span>
      ))}
      {props.children}
    </div>
  );
}

export function HeatLegend({ low, high }: { low: string; high: string }) {
  const background = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(heat).join()})`;
  return (
    <div class="legend">
      <span>
        {low}
        <span class="swatch heat-scale" style={{ background }} />
        {high}
      </span>
    </div>
  );
}

/** Goes before every value that was estimated and not measured. */
export function Estimate({ reason = "Estimated, not measured" }: { reason?: string }) {
  return (
    <abbr class="estimate" title={reason}>
      ~
    </abbr>
  );
}
