import { useEffect, useState } from "preact/hooks";
import { getJson, messageOf, noteServerReached } from "../api";

const INTERVAL_MS = 2500;

export interface Polled<T> {
  /** The last answer, which stays while the server cannot be reached. */
  data?: T;
  error?: string;
}

/** Asks again and again while the tab is on screen, and at once after an answer that is `pending`. */
export function usePoll<T>(url: string, pending?: (answer: T) => boolean): Polled<T> {
  const [state, setState] = useState<Polled<T> & { url?: string }>({});
  useEffect(() => {
    const abort = new AbortController();
    let timer: ReturnType<typeof setTimeout>;
    let data: T | undefined;
    let known: string | undefined;
    const poll = async () => {
      let pause = INTERVAL_MS;
      try {
        if (known === undefined || isOnScreen()) {
          data = await getJson<T>(url, abort.signal);
          noteServerReached();
          const text = JSON.stringify(data);
          if (text !== known) setState({ url, data });
          known = text;
          if (pending?.(data)) pause = 100;
        }
      } catch (error) {
        known = "";
        if (!abort.signal.aborted) setState({ url, data, error: messageOf(error) });
      }
      if (!abort.signal.aborted) timer = setTimeout(() => void poll(), pause);
    };
    void poll();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [url]);
  return state.url === url ? state : {};
}

/** TensorBoard keeps our frame, hidden, while another of its tabs is open. */
export function isOnScreen(): boolean {
  const frame = window.frameElement;
  return !document.hidden && !(frame && getComputedStyle(frame).visibility === "hidden");
}
