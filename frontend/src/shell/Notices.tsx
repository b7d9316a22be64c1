/** What the reader must know before trusting the numbers. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatCount, plural } from "../format";
import type { Diagnostic } from "./summary";

/** Diagnostics that change what a whole view means. They are always shown in full. */
const HEADLINES: Record<string, string> = {
  graph_mismatch: "Wrong graph.",
};

export function Notice({ title, children }: { title?: string; children: ComponentChildren }) {
  return (
    <div class="notice" role="status">
      <p>
        {title && <strong>{title} </strong>}
        {children}
      </p>
    </div>
  );
}

export function Diagnostics({ diagnostics }: { diagnostics: Diagnostic[] }) {
  const [open, setOpen] = useState(false);
  const major = diagnostics.filter(({ code }) => Object.hasOwn(HEADLINES, code));
  const others = diagnostics.filter((diagnostic) => !major.includes(diagnostic));
  return (
    <>
      {major.map(({ code, message }) => (
        <Notice key={message} title={HEADLINES[code]}>
          {message}
        </Notice>
      ))}
      {others[0] && (
        <div class="notice" role="status">
          <div>
            <p class="one-line">
              <strong>{plural(others.length, "note")} on this run. </strong>
              {!open && others[0].message}
            </p>
            {open && (
              <ul tabIndex={0}>
                {others.map(({ code, count, message }) => (
                  <li key={code + message}>
                    {message}{" "}
                    <code class="muted">
                      {code}
                      {count > 1 && ` ×${formatCount(count)}`}
                    </code>
                  </li>
                ))}
              </ul>
            )}
          </div>
          <button type="button" class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? "Less" : "More"}
          </button>
        </div>
      )}
    </>
  );
}
