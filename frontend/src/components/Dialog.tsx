import type { ComponentChildren, Ref } from "preact";
import "./Dialog.css";

/** Opened with `showModal` on the handle. Escape, its button and a click beside it close it. */
export function Dialog(props: {
  handle: Ref<HTMLDialogElement>;
  title: string;
  children: ComponentChildren;
}) {
  return (
    <dialog
      ref={props.handle}
      class="dialog"
      aria-label={props.title}
      onClick={({ target, currentTarget }) => target === currentTarget && currentTarget.close()}
    >
      <form method="dialog">
        <h2>{props.title}</h2>
        <button class="button">Close</button>
      </form>
      <div>{props.children}</div>
    </dialog>
  );
}
