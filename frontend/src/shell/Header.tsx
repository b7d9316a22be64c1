import { batch } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { Select, Spacer } from "../components/controls";
import { formatTime, shorten } from "../format";
import { forgetEvent, rank, run, step } from "../state";
import { ShortcutHelp } from "./ShortcutHelp";

export interface RunInfo {
  steps: StepChoice[];
  ranks: number[];
  events: number;
  graph_rebuilt: boolean;
  estimated_kernels: boolean;
  estimated_copies: boolean;
  estimated_ledger: boolean;
}

interface StepChoice {
  number: number;
  count: number;
  span_ns: number;
  inferred: boolean;
}

export function Header(props: { runs: string[]; info?: RunInfo; children?: ComponentChildren }) {
  const { runs, info } = props;
  const names = runs.includes(run.value) ? runs : [run.value, ...runs];
  return (
    <header class="header">
      <Select
        label="Run"
        value={run.value}
        options={names.map((name) => ({ value: name, label: runLabel(name), title: name }))}
        onChange={openRun}
      />
      {info && info.steps.length > 0 && (
        <Select<number | null>
          label="Step"
          value={step.value}
          options={[{ value: null, label: "All" }, ...info.steps.map(stepOption)]}
          onChange={(number) => (step.value = number)}
        />
      )}
      {info && info.ranks.length > 1 && (
        <Select<number | null>
          label="Rank"
          value={rank.value}
          options={[
            { value: null, label: `All ${info.ranks.length}` },
            ...info.ranks.map((value) => ({ value, label: String(value) })),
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

function stepOption({ number, count, span_ns, inferred }: StepChoice) {
  const numbers = count > 1 ? `${number} (×${count})` : number;
  return {
    value: number,
    label: `${numbers} · ${inferred ? "≈ " : ""}${formatTime(span_ns)}`,
    title: inferred
      ? "The profile does not mark this step, so its bounds were inferred"
      : undefined,
  };
}

/** The selected operator stays, so that it can be followed from run to run. */
function openRun(name: string): void {
  batch(() => {
    run.value = name;
    step.value = null;
    rank.value = null;
    forgetEvent();
  });
}
