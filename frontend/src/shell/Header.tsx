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
  // A report holds only some pairs of step and rank.
  const steps = [{ value: null, label: "All" }, ...(info?.steps ?? []).map(stepOption)].filter(
    ({ value }) => value === step.value || (offline?.hasFigures(value, rank.value) ?? true),
  );
  const ranks = [
    { value: null, label: `All ${info?.ranks.length}` },
    ...(info?.ranks ?? []).map((value) => ({ value, label: String(value) })),
  ].filter(({ value }) => value === rank.value || (offline?.hasFigures(step.value, value) ?? true));
  return (
    <header class="header">
      <h1 class="unseen">Opclock</h1>
      <Select
        label="Run"
        value={run.value}
        options={names.map((name) => ({ value: name, label: runLabel(name), title: name }))}
        onChange={openRunOrSwap}
      />
      {info && (steps.length > 1 || step.value !== null) && (
        <Select<number | null>
          label="Step"
          value={step.value}
          options={steps}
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
      {info && info.ranks.length > 1 && (ranks.length > 1 || rank.value !== null) && (
        <Select<number | null>
          label="Rank"
          value={rank.value}
          options={ranks}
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
