/** Keyboard shortcuts, and the list of them that `?` shows. */
import { signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";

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

/** Whether a key press belongs to a form field, a dialog or the browser. */
export function isReserved(event: KeyboardEvent): boolean {
  const owner = "input:not([type=checkbox], [type=radio]), select, textarea, dialog";
  const owned = event.target instanceof Element && event.target.closest(owner) !== null;
  return owned || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
}

/** Binds and lists the shortcuts while the component is mounted. */
export function useShortcuts(title: string, shortcuts: readonly Shortcut[]): void {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const match = latest.current.find(({ keys, run }) => run && keys.includes(event.key));
      if (!match || isReserved(event)) return;
      event.preventDefault();
      match.run?.(event);
    };
    const group = { title, shortcuts };
    shortcutGroups.value = [...shortcutGroups.value, group];
    window.addEventListener("keydown", onKeyDown);
    return () => {
      shortcutGroups.value = shortcutGroups.value.filter((other) => other !== group);
      window.removeEventListener("keydown", onKeyDown);
    };
  }, [title]);
}
