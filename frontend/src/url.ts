/** Signals that live in the address bar, so that a link restores the view and Back undoes. */
import { batch, signal, type Signal } from "@preact/signals";
import { readHash, writeHash } from "./hash";
import { host } from "./host";

export interface Codec<T> {
  /** `undefined`: the text is unusable, and the default applies. */
  parse(text: string): T | undefined;
  format(value: T): string;
}

/**
 * "push" makes a change a step of the Back button, and "typing" makes one step of all the changes
 * until `endTyping`. "replace" suits panning and zooming.
 */
export type HistoryMode = "push" | "typing" | "replace";

/** Browsers limit how often the address may change. */
const REPLACE_DELAY_MS = 200;

const restorers = new Map<string, (text: string | undefined) => void>();
const resetters = new Map<Signal<unknown>, () => void>();
let values = readHash(host?.location.hash ?? "");
let timer: ReturnType<typeof setTimeout> | undefined;
let pushPending = false;
let forcedMode: HistoryMode | undefined;
/** The key whose typing made the newest step of the history. */
let typedKey: string | undefined;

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
  resetters.set(state, () => (state.value = fallback));
  state.subscribe((value) => {
    if (value === known) return;
    known = value;
    if (value === fallback) values.delete(name);
    else values.set(name, codec.format(value));
    scheduleWrite(name, forcedMode ?? mode);
  });
  return state;
}

/** Marks state that makes sense in any run. All other state stays behind with its run. */
export function forAnyRun<S extends Signal<unknown>>(state: S): S {
  resetters.delete(state);
  return state;
}

export function resetRunState(): void {
  batch(() => resetters.forEach((reset) => reset()));
}

export function endTyping(): void {
  if (typedKey !== undefined && !pushPending) write();
  typedKey = undefined;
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

function scheduleWrite(name: string, mode: HistoryMode): void {
  if (mode === "push" || (mode === "typing" && name !== typedKey)) {
    pushPending = true;
    typedKey = mode === "typing" ? name : undefined;
  }
  clearTimeout(timer);
  // A busy browser draws before it runs timers, and a reload or Back would then miss the step.
  if (pushPending) queueMicrotask(write);
  else timer = setTimeout(write, REPLACE_DELAY_MS);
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
  typedKey = undefined;
  const before = values;
  values = readHash(host?.location.hash ?? "");
  batch(() => {
    for (const [name, restorer] of restorers) {
      if (values.get(name) !== before.get(name)) restorer(values.get(name));
    }
  });
}

host?.addEventListener("popstate", restore);
