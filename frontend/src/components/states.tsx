/** What a pane shows in place of its content. */
import type { ComponentChildren } from "preact";
import "./states.css";

interface Props {
  title: string;
  children?: ComponentChildren;
}

export function Empty({ title, children }: Props) {
  return (
    <div class="state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading({ title = "Loading…", children }: Partial<Props>) {
  return (
    <div class="state state-loading" role="status">
      <span class="spinner" />
      <p>{title}</p>
      {children}
    </div>
  );
}

export function Failed({
  title = "This could not be shown",
  error,
  children,
}: Partial<Props> & { error: string }) {
  return (
    <div class="state state-failed" role="alert">
      <h2>{title}</h2>
      <pre>{error}</pre>
      {children}
    </div>
  );
}
