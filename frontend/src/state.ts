/** What all views share. Every signal here is kept in the URL. */
import { batch, type Signal } from "@preact/signals";
import { forAnyRun, resetRunState, urlSignal, type Codec, type HistoryMode } from "./url";

export const GROUPINGS = [
  "node",
  "type",
  "kind",
  "scope",
  "shape",
  "device",
  "phase",
  "region",
  "class",
] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface Selection {
  by: Grouping;
  /** The key of a row of the operator table: for a node also its graph key, for a scope its path. */
  key: string;
  /** One event of the timeline, by its row in the trace. */
  event?: number;
}

const text: Codec<string> = { parse: (value) => value, format: String };
const flag: Codec<boolean> = { parse: (value) => value === "true", format: String };
const number: Codec<number> = {
  parse: (value) => (value !== "" && Number.isFinite(Number(value)) ? Number(value) : undefined),
  format: String,
};
const integer: Codec<number | null> = {
  parse: (value) => (/^-?\d+$/.test(value) ? Number(value) : undefined),
  format: String,
};
const selected: Codec<Selection | null> = {
  parse(value) {
    const [, name, event, key = ""] = /^(\w+)(?:@(\d+))?:(.*)$/s.exec(value) ?? [];
    const by = GROUPINGS.find((grouping) => grouping === name);
    return by && (event === undefined ? { by, key } : { by, key, event: Number(event) });
  },
  format: (value) =>
    value ? `${value.by}${value.event === undefined ? "" : `@${value.event}`}:${value.key}` : "",
};

/** A view's own state. Call it once, at the top of a module, with a name that no other view uses. */
export function urlParam(name: string, fallback: boolean, mode?: HistoryMode): Signal<boolean>;
export function urlParam(name: string, fallback: number, mode?: HistoryMode): Signal<number>;
export function urlParam(name: string, fallback: string, mode?: HistoryMode): Signal<string>;
export function urlParam(
  name: string,
  fallback: boolean | number | string,
  mode: HistoryMode = "replace",
): Signal<unknown> {
  if (typeof fallback === "boolean") return urlSignal(name, fallback, flag, mode);
  if (typeof fallback === "number") return urlSignal(name, fallback, number, mode);
  return urlSignal(name, fallback, text, mode);
}

/** Like `urlParam`, for one of a few words. The first is the default. It outlasts the run. */
export function urlChoice<T extends string>(
  name: string,
  choices: readonly [T, ...T[]],
  mode: HistoryMode = "push",
): Signal<T> {
  const parse = (value: string) => choices.find((choice) => choice === value);
  return forAnyRun(urlSignal<T>(name, choices[0], { parse, format: String }, mode));
}

export const run = forAnyRun(urlParam("run", "", "push"));
/** A step's number. `null`: all steps. */
export const step = urlSignal("step", null, integer, "push");
/** `null`: all ranks. */
export const rank = urlSignal("rank", null, integer, "push");
/** "operators", "graph", "timeline" and so on. Empty: the first tab. */
export const tab = forAnyRun(urlParam("tab", "", "push"));
export const selection = forAnyRun(urlSignal("selection", null, selected, "push"));
/** Whether times and counts are means per step, not totals. */
export const perStep = forAnyRun(urlParam("perStep", false, "push"));
/** Whether the steps that were found to be warm-up are counted. */
export const warmUp = forAnyRun(urlParam("warmUp", true, "push"));
/** Whether the graph and the timeline bring out the critical path. */
export const criticalPath = forAnyRun(urlParam("critical", false, "push"));

/** Keeps the selected operator but not its event, whose number holds for one loading of one run. */
export function forgetEvent(): void {
  const { by, key, event } = selection.peek() ?? {};
  if (by && event !== undefined) selection.value = key ? { by, key } : null;
}

/** The selected operator stays, so that it can be followed from run to run. */
export function openRun(name: string): void {
  batch(() => {
    run.value = name;
    resetRunState();
    forgetEvent();
  });
}

/** The selected operator stays, but not its event, which may be of another step. */
export function pickStep(number: number | null): void {
  batch(() => {
    step.value = number;
    if (number !== null) forgetEvent();
  });
}
