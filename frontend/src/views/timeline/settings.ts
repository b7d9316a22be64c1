/** What the timeline keeps in the URL. */
import { effect, signal } from "@preact/signals";
import { run, selection, step, urlParam, type Selection } from "../../state";

/** The visible range. Empty: wherever the run or the step opens. */
export const savedRange = urlParam("range", "");
export const bookkeeping = urlParam("bookkeeping", false, "push");
export const search = urlParam("timelineFind", "", "typing");
/** The kinds of event that the legend highlights, with commas between them. */
export const pickedKinds = urlParam("kinds", "", "push");

/** The selection that the range already suits. Any other must be brought into view. */
export const shownSelection = signal<Selection | null>(
  savedRange.peek() || search.peek() || pickedKinds.peek() ? selection.peek() : null,
);

// These change while other tabs show, too. A range that changes along with the rest came from a
// link or the Back button, and stays; any other belongs to the run or step that was left.
const current = () => ({
  run: run.value,
  step: step.value,
  selection: selection.value,
  range: savedRange.value,
});
let before = current();
effect(() => {
  const [last, now] = [before, current()];
  before = now;
  const otherRun = last.run !== "" && now.run !== last.run;
  if (now.range !== last.range) {
    if (now.range && now.selection !== last.selection) shownSelection.value = now.selection;
  } else if (otherRun || now.step !== last.step) {
    savedRange.value = "";
    if (otherRun) shownSelection.value = null;
  }
});
