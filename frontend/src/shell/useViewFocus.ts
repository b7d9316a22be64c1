import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

/** The table, picture or page that a view's keys act on. */
const CONTENT = '[tabindex="0"]';

/** Returns a function that puts the focus in a view, as soon as the view has loaded. */
export function useViewFocus(panel: RefObject<HTMLElement | null>, openTab: string) {
  const [wanted, setWanted] = useState<string>();
  useEffect(() => {
    const element = panel.current;
    if (!element || wanted !== openTab) return setWanted(undefined);
    const tryToFocus = () => {
      const content = element.querySelector<HTMLElement>(CONTENT);
      // The user may have gone on to a control meanwhile.
      if (!element.contains(document.activeElement)) content?.focus();
      if (content) setWanted(undefined);
    };
    const observer = new MutationObserver(tryToFocus);
    observer.observe(element, { childList: true, subtree: true });
    tryToFocus();
    return () => observer.disconnect();
  }, [wanted, openTab]);
  return setWanted;
}
