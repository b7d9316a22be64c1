import type { ComponentChildren } from "preact";
import type { RunInfo } from "../answers";
import { offline } from "../api";
import { Checkbox, Select, Spacer } from "../components/controls";
import { formatTime, shorten } from "../format";
import { pickStep, rank, run, step, warmUp } from "../state";
import { openRunOrSwap } from "../views/compare/settings";
import { ShortcutHelp } from "./ShortcutHelp";

type StepChoice = RunInfo["steps"][number];

export function Header(props: { runs: string[]; info?: RunInfo; children?: ComponentChildren }) {
  const { runs, info } = props;
  const names = runs.includes(run.value) ? runs : [run.value, ...runs];
  const hasStep = ({ number }: StepChoice) =>
    number === step.value || (offline?.hasFigures(number, rank.value) ?? true);
  const hasRank = (number: number) =>
    number === rank.value || (offline?.hasFigures(step.value, number) ?? true);
  return (
    <header class="header">
      <h1 class="unseen">Opclock</h1>
      <Select
        label="Run"
        value={run.value}
        options={names.map((name) => ({ value: name, label: runLabel(name), title: name }))}
        onChange={openRunOrSwap}
      />
      {info && info.steps.length > 0 && (
        <Select<number | null>
          label="Step"
          value={step.value}
          options={[{ value: null, label: "All" }, ...info.steps.filter(hasStep).map(stepOption)]}
          onChange={pickStep}
        />
      )}
      {step.value === null && info?.steps.some(({ warm_up }) => warm_up) && (
        <Checkbox
          label="Warm-up"
          title="Count the first steps, which were slower than the rest"
          value={warmUp.value}
          onChange={(value) => (warmUp.value = value)}
        />
      )}
      {info && info.ranks.length > 1 && (
        <Select<number | null>
          label="Rank"
          value={rank.value}
          options={[
            { value: null, label: `All ${info.ranks.length}` },
            ...info.ranks.filter(hasRank).map((value) => ({ value, label: String(value) })),
          ]}
          onChange={(number) => (rank.value = number)}
        />
      )}
      <Spacer />
      {props.children}
      <ShortcutHelp />
    </header>
  );
}

function runLabel(name: string): string {
  return name === "." ? ". (the log directory)" : shorten(name, 100);
}

function stepOption({ number, count, span_ns, inferred, estimated, warm_up }: StepChoice) {
  const numbers = count > 1 ? `${number} (×${count})` : number;
  return {
    value: number,
    label: `${numbers} · ${inferred || estimated ? "~" : ""}${formatTime(span_ns)}${warm_up ? " · warm-up" : ""}`,
    title: inferred
      ? "The profile does not mark this step, so its bounds were inferred"
      : undefined,
  };
}
