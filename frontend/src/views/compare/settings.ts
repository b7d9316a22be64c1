/** The view's own state, in the URL. */
import { batch, type Signal } from "@preact/signals";
import type { Params } from "../../api";
import { GROUPINGS, openRun, run, urlChoice, urlParam } from "../../state";
import { forAnyRun } from "../../url";

export const COMPARED_BY = [...GROUPINGS, "kernel"] as const;

/** Names of runs, one a line. The run on screen is always on the new side. */
export const baseRuns = forAnyRun(urlParam("base", "", "push"));
export const newRuns = urlParam("new", "", "push");
export const pane = urlChoice("changes", ["table", "graph", "ledger", "memory"]);
export const grouping = urlChoice("changesBy", COMPARED_BY);
/** By scope. 0: every scope has a row. */
export const depth = urlParam("changesDepth", 0, "push");
export const show = urlChoice("changesShow", ["all", "significant", "added", "removed", "moved"]);
export const search = urlParam("changesFind", "", "typing");
export const sort = urlParam("changesSort", "size", "push");
export const descending = urlParam("changesDown", true, "push");
export const countWarmUp = forAnyRun(urlParam("changesWarmUp", false, "push"));
export const deviceTime = urlParam("changesDeviceTime", false, "push");

export function namesIn(side: Signal<string>): string[] {
  return side.value.split("\n").filter((name) => name && (side === baseRuns || name !== run.value));
}

/** Opening a run of the base side swaps the sides. Opening a repeat keeps the other repeats. */
export function openRunOrSwap(name: string): void {
  const [base, fresh] = [namesIn(baseRuns), [run.value, ...namesIn(newRuns)]];
  const side = [fresh, base].find((names) => names.includes(name)) ?? [];
  batch(() => {
    openRun(name);
    newRuns.value = side.filter((other) => other !== name).join("\n");
    if (side === base) baseRuns.value = fresh.join("\n");
  });
}

/** What every request of the view says. */
export function sides(): Params {
  return {
    base: namesIn(baseRuns),
    new: namesIn(newRuns),
    warm_up: countWarmUp.value,
    device_time: deviceTime.value,
  };
}
