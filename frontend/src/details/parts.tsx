/** The pieces that the panel's sections are made of. */
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button } from "../components/controls";
import { Name } from "../components/Name";
import { formatCount } from "../format";
import { selection, type Grouping } from "../state";

const FIRST_SHOWN = 6;

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** A line of a `<dl class="facts">`. With nothing to say, it is left out. */
export function Fact(props: {
  name: ComponentChildren;
  help?: string;
  children: ComponentChildren;
}) {
  if (!props.children) return null;
  return (
    <div>
      <dt title={props.help}>{props.name}</dt>
      <dd>{props.children}</dd>
    </div>
  );
}

/** A section that lists the first few of `count` things, and on request all that were sent. */
export function Listing<T>(props: {
  title: string;
  items: T[];
  count: number;
  item: (item: T) => ComponentChildren;
}) {
  const { title, items, count } = props;
  const [all, setAll] = useState(false);
  if (!count) return null;
  const shown = all ? items : items.slice(0, FIRST_SHOWN);
  return (
    <Section title={count > 1 ? `${title} (${formatCount(count)})` : title}>
      <ul class="listing">
        {shown.map((item, index) => (
          <li key={index}>{props.item(item)}</li>
        ))}
      </ul>
      {shown.length < items.length ? (
        <button type="button" class="link" onClick={() => setAll(true)}>
          Show more
        </button>
      ) : (
        shown.length < count && (
          <span class="muted">and {formatCount(count - shown.length)} more</span>
        )
      )}
    </Section>
  );
}

export function SelectLink({ by = "node", target }: { by?: Grouping; target: string }) {
  return (
    <button type="button" class="link" onClick={() => (selection.value = { by, key: target })}>
      <Name name={target} />
    </button>
  );
}

export function CopyButton({ text, small = false }: { text: string; small?: boolean }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  const props = { title: "Copy the whole name", onClick: () => setCopied(copy(text)) };
  const label = copied ? "Copied" : "Copy name";
  return small ? (
    <button type="button" class="link" {...props}>
      {label}
    </button>
  ) : (
    <Button {...props}>{label}</Button>
  );
}

/** `navigator.clipboard` is missing over plain HTTP, which is how a remote TensorBoard is served. */
function copy(text: string): boolean {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}
