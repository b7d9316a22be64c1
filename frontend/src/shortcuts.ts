/** Keyboard shortcuts, and the list of them that `?` shows. */
import { signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { host } from "./host";
import { isOnScreen } from "./shell/usePoll";

export interface Shortcut {
  /** Values of `KeyboardEvent.key`. Without `run`, any words will do, such as "Drag". */
  keys: readonly string[];
  description: string;
  /** Leave it out to list a shortcut that the view handles itself. */
  run?: (event: KeyboardEvent) => void;
}

export interface ShortcutGroup {
  title: string;
  shortcuts: readonly Shortcut[];
}

export const shortcutGroups = signal<readonly ShortcutGroup[]>([]);

/** Whether a key press belongs to a form field, a dialog, TensorBoard's menus or the browser. */
export function isReserved(event: KeyboardEvent): boolean {
  const owner =
    "input:not([type=checkbox], [type=radio]), select, textarea, dialog, .cdk-overlay-container";
  const owned = Boolean((event.target as Partial<Element>).closest?.(owner));
  return owned || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
}

/** Binds and lists the shortcuts while the component is mounted. */
export function useShortcuts(title: string, shortcuts: readonly Shortcut[]): void {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const match = latest.current.find(({ keys, run }) => run && keys.includes(event.key));
      if (!match || isReserved(event) || !isOnScreen()) return;
      event.preventDefault();
      if (event.view !== window) window.focus();
      match.run?.(event);
    };
    const group = { title, shortcuts };
    shortcutGroups.value = [...shortcutGroups.value, group];
    // Until something in our frame is clicked, key presses go to TensorBoard's page.
    const stop = new AbortController();
    for (const page of [window, host]) {
      page?.addEventListener("keydown", onKeyDown, { signal: stop.signal });
    }
    return () => {
      shortcutGroups.value = shortcutGroups.value.filter((other) => other !== group);
      stop.abort();
    };
  }, [title]);
}
