/** What the reader must know before trusting the numbers. */
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Diagnostic } from "../answers";
import { Dialog } from "../components/Dialog";
import { formatCount, plural } from "../format";

/** Diagnostics that change what a whole view means. They are always shown in full. */
const HEADLINES: Record<string, string> = {
  graph_mismatch: "Wrong graph.",
};
/** A file's path before a colon, or the folders of one that begins the sentence. */
const LEADING_PATH = /^\S*[/\\](\S*: )?/;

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

const isMajor = ({ code }: Diagnostic) => Object.hasOwn(HEADLINES, code);

export function MajorNotices({ diagnostics }: { diagnostics: Diagnostic[] }) {
  return diagnostics.filter(isMajor).map(({ code, message }) => (
    <Notice key={message} title={HEADLINES[code]}>
      {message}
    </Notice>
  ));
}

/** The other diagnostics: as much of the first as fits, and all of them on request. */
export function Notes({ diagnostics }: { diagnostics: Diagnostic[] }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const notes = diagnostics.filter((diagnostic) => !isMajor(diagnostic));
  if (!notes[0]) return null;
  return (
    <>
      <button
        type="button"
        class="notes"
        title="Read the notes on this run"
        aria-haspopup="dialog"
        onClick={() => dialog.current?.showModal()}
      >
        <strong>{plural(notes.length, "note")}:</strong>{" "}
        {notes[0].message.replace(LEADING_PATH, "")}
      </button>
      <Dialog handle={dialog} title="Notes on this run">
        <ul class="note-list">
          {notes.map(({ code, count, message }) => (
            <li key={code + message}>
              {message}{" "}
              <code class="muted">
                {code}
                {count > 1 && ` ×${formatCount(count)}`}
              </code>
            </li>
          ))}
        </ul>
      </Dialog>
    </>
  );
}
