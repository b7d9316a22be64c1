/** Signals that live in the address bar, so that a link restores the view and Back undoes. */
import { batch, signal, type Signal } from "@preact/signals";
import { readHash, writeHash } from "./hash";
import { host } from "./host";

export interface Codec<T> {
  /** `undefined`: the text is unusable, and the default applies. */
  parse(text: string): T | undefined;
  format(value: T): string;
}

/** "push" makes a change a step of the Back button. "replace" suits typing, panning and zooming. */
export type HistoryMode = "push" | "replace";

/** Browsers limit how often the address may change. */
const REPLACE_DELAY_MS = 200;

const restorers = new Map<string, (text: string | undefined) => void>();
let values = readHash(host?.location.hash ?? "");
let timer: ReturnType<typeof setTimeout> | undefined;
let pushPending = false;
let forcedMode: HistoryMode | undefined;

export function urlSignal<T>(
  name: string,
  fallback: T,
  codec: Codec<T>,
  mode: HistoryMode,
): Signal<T> {
  const parse = (text: string | undefined) =>
    text === undefined ? fallback : (codec.parse(text) ?? fallback);
  const state = signal(parse(values.get(name)));
  let known = state.peek();
  restorers.set(name, (text) => (state.value = known = parse(text)));
  state.subscribe((value) => {
    if (value === known) return;
    known = value;
    if (value === fallback) values.delete(name);
    else values.set(name, codec.format(value));
    scheduleWrite(forcedMode ?? mode);
  });
  return state;
}

/** Makes changes that the Back button skips, such as filling in a default. */
export function withoutHistory(change: () => void): void {
  forcedMode = "replace";
  try {
    batch(change);
  } finally {
    forcedMode = undefined;
  }
}

function scheduleWrite(mode: HistoryMode): void {
  pushPending ||= mode === "push";
  clearTimeout(timer);
  timer = setTimeout(write, pushPending ? 0 : REPLACE_DELAY_MS);
}

function write(): void {
  const push = pushPending;
  pushPending = false;
  if (!host) return;
  const { location, history } = host;
  const hash = writeHash(location.hash, values);
  if (hash === location.hash) return;
  const url = new URL(hash, location.href);
  history[push ? "pushState" : "replaceState"](history.state, "", url);
}

function restore(): void {
  clearTimeout(timer);
  pushPending = false;
  const before = values;
  values = readHash(host?.location.hash ?? "");
  batch(() => {
    for (const [name, restorer] of restorers) {
      if (values.get(name) !== before.get(name)) restorer(values.get(name));
    }
  });
}

host?.addEventListener("popstate", restore);
