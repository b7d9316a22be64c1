/** The view's own state, in the URL. */
import type { Signal } from "@preact/signals";
import type { Params } from "../../api";
import { GROUPINGS, run, urlChoice, urlParam } from "../../state";

export const COMPARED_BY = [...GROUPINGS, "kernel"] as const;

/** Names of runs, one a line. The run on screen is always on the new side. */
export const baseRuns = urlParam("base", "", "push");
export const newRuns = urlParam("new", "", "push");
export const pane = urlChoice("changes", ["table", "graph", "ledger", "memory"]);
export const grouping = urlChoice("changesBy", COMPARED_BY);
/** By scope. 0: every scope has a row. */
export const depth = urlParam("changesDepth", 0, "push");
export const show = urlChoice("changesShow", ["all", "significant", "added", "removed", "moved"]);
export const search = urlParam("changesFind", "");
export const sort = urlParam("changesSort", "size");
export const descending = urlParam("changesDown", true);
export const countWarmUp = urlParam("changesWarmUp", false, "push");
export const deviceTime = urlParam("changesDeviceTime", false, "push");

export function namesIn(side: Signal<string>): string[] {
  return side.value.split("\n").filter((name) => name && (side === baseRuns || name !== run.value));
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
