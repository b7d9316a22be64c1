/** What a pane shows in place of its content. */
import type { ComponentChildren } from "preact";
import { askAgain, offline } from "../api";
import { Button } from "./controls";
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
  onRetry = askAgain,
  children,
}: Partial<Props> & { error: string; onRetry?: () => void }) {
  return (
    <div class="state state-failed" role="alert">
      <h2>{title}</h2>
      <pre>{error}</pre>
      {children ?? (!offline && <Button onClick={onRetry}>Try again</Button>)}
    </div>
  );
}
