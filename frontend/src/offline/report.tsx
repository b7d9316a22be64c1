/** The dashboard in one file: the tab's own views, with `answer` in place of the server. */
import { effect } from "@preact/signals";
import { render } from "preact";
import "../base.css";
import { workOffline } from "../api";
import { App } from "../shell/App";
import { rank, run, step, tab } from "../state";
import { followTheme } from "../theme";
import { withoutHistory } from "../url";
import * as compare from "../views/compare/settings";
import { answer } from "./answer";
import { Banner } from "./Banner";
import { contents, part, remark } from "./contents";

const { comparison, choices } = contents;
const worker = new Blob([await part<string>(contents.layout_worker)], { type: "text/javascript" });

/** A comparison is held for one choice of step and rank only. */
const isComparing = () => comparison !== null && tab.value === "compare";

workOffline({
  answer,
  layoutWorker: URL.createObjectURL(worker),
  hasFigures: (step, rank) =>
    (isComparing() ? [contents] : choices).some((it) => it.step === step && it.rank === rank),
});
// For holding these answers against the server's.
Object.assign(window, { opclockAnswer: answer });

withoutHistory(() => {
  const isLink = run.value !== "";
  run.value = contents.run;
  compare.baseRuns.value = comparison?.base.join("\n") ?? "";
  compare.deviceTime.value = comparison?.query.device_time ?? false;
  if (isLink) return;
  step.value = contents.step;
  rank.value = contents.rank;
  if (!comparison) return;
  tab.value ||= "compare";
  compare.grouping.value = comparison.query.by;
  compare.depth.value = comparison.query.depth ?? 0;
  compare.countWarmUp.value = comparison.query.warm_up;
});

effect(() => {
  if (!isComparing() || (step.value === contents.step && rank.value === contents.rank)) return;
  withoutHistory(() => {
    step.value = contents.step;
    rank.value = contents.rank;
  });
});

for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (remark.value = ""));
followTheme();
document.getElementById("unscripted")?.remove();
render(
  <>
    <Banner />
    <App />
  </>,
  document.body,
);
