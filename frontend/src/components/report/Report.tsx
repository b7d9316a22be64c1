/** A view that reads as a page: titled sections, which scroll together. */
import type { ComponentChildren } from "preact";
import { selection } from "../../state";
import { Name } from "../Name";
import "./report.css";

export function Report({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div class="report" role="region" aria-label={label} tabIndex={0}>
      <div class="report-page">{children}</div>
    </div>
  );
}

/** Sections one above another, as one column of the page. */
export function Stack({ children }: { children: ComponentChildren }) {
  return <div class="stack">{children}</div>;
}

export function Section(props: {
  title: string;
  /** What the section shows, or how it was worked out. */
  note?: ComponentChildren;
  controls?: ComponentChildren;
  /** Takes the page's whole width, where other sections may stand side by side. */
  wide?: boolean;
  children: ComponentChildren;
}) {
  return (
    <section class={props.wide ? "section section-wide" : "section"}>
      <header>
        <h2>{props.title}</h2>
        {props.controls}
      </header>
      {props.note && <p class="muted">{props.note}</p>}
      {props.children}
    </section>
  );
}

/** An operator's name, which selects it. */
export function OperatorLink({ operator, name = operator }: { operator: string; name?: string }) {
  return (
    <button
      type="button"
      class="link operator-link"
      onClick={() => (selection.value = { by: "node", key: operator })}
    >
      <Name name={name} />
    </button>
  );
}
