import { offline, useQuery } from "../../api";
import { Checkbox, Segmented, Toolbar } from "../../components/controls";
import { Failed, Loading } from "../../components/states";
import { formatTime, plural } from "../../format";
import { run } from "../../state";
import { ChangeGraph } from "./ChangeGraph";
import { ChangeTable, rowParams, TableControls } from "./ChangeTable";
import { FollowSides } from "./FollowSides";
import { LedgerChanges } from "./LedgerChanges";
import { intervalOf, signedShare, toneOf } from "./marks";
import { MemoryChanges } from "./MemoryChanges";
import type { ComparisonPage, Side } from "./server";
import { baseRuns, countWarmUp, deviceTime, namesIn, pane, sides } from "./settings";
import { ChooseBase, Sides } from "./Sides";
import { WorkChanges } from "./WorkChanges";
import "./compare.css";

const PANES = [
  { value: "table", label: "Table" },
  { value: "graph", label: "Graph", title: "The new run's graph, coloured by change" },
  { value: "ledger", label: "Wall time", title: "How each part of wall time changed" },
  { value: "memory", label: "Memory", title: "How the peak and the activations changed" },
] as const;
const SUBJECTS = {
  step: "Step time",
  run: "Time of the whole run",
  rows: "Sum of operator times",
  device: "Device busy time",
};

export function CompareView() {
  return (
    <>
      {!offline && <Sides />}
      {namesIn(baseRuns).length ? (
        <FollowSides>
          <Changes />
        </FollowSides>
      ) : (
        <ChooseBase />
      )}
    </>
  );
}

function Changes() {
  const isTable = pane.value === "table";
  // The table fetches its own rows. The graph links to the first few.
  const { data, error, loading } = useQuery("compare", {
    ...sides(),
    ...(isTable ? { ...rowParams(), limit: 0 } : { limit: 20 }),
  });
  const head = error ? undefined : data;
  return (
    <>
      {head && <Verdict page={head} stale={loading} />}
      <Toolbar>
        <Segmented
          label="View"
          value={pane.value}
          options={PANES.filter(({ value }) => value !== "memory" || head?.comparison.memory)}
          onChange={(value) => (pane.value = value)}
        />
        {!offline && (
          <Checkbox
            label="Device time only"
            title="Compare only the time during which kernels ran, without the host and the copies"
            value={deviceTime.value}
            onChange={(value) => (deviceTime.value = value)}
          />
        )}
        {isTable && <TableControls page={head} />}
      </Toolbar>
      {error ? (
        <Failed title="These runs could not be compared" error={error} />
      ) : !head ? (
        <Loading />
      ) : isTable ? (
        <ChangeTable />
      ) : pane.value === "graph" ? (
        <ChangeGraph key={run.value} largest={head.rows} />
      ) : pane.value === "memory" ? (
        <MemoryChanges memory={head.comparison.memory} />
      ) : (
        <LedgerChanges ledger={head.comparison.ledger} />
      )}
    </>
  );
}

function Verdict({ page, stale }: { page: ComparisonPage; stale: boolean }) {
  const { comparison, verdict } = page;
  const { step, diagnostics } = comparison;
  const counted = ({ runs, steps }: Side) =>
    `${plural(runs, "run")}, ${steps ? plural(steps, "step") : "no steps"}`;
  return (
    <section class="compare-verdict" aria-label="Verdict" aria-busy={stale}>
      <h2>
        {SUBJECTS[comparison.step_is]} went from {formatTime(step.base_ns)} to{" "}
        {formatTime(step.new_ns)}:{" "}
        <span class={`change change-${toneOf(step)}`}>
          {signedShare(step.change_share)}, {verdict}
        </span>
      </h2>
      <Checkbox
        label="Count warm-up"
        title="Count the first steps of each run, where they were slower than the rest"
        value={countWarmUp.value}
        onChange={(value) => (countWarmUp.value = value)}
      />
      <details>
        <summary class="muted">
          {step.low_ns !== null && `Interval: ${intervalOf(step)}. `}
          Base: {counted(comparison.base)}. New: {counted(comparison.new)}.
        </summary>
        <p class="muted">{comparison.coverage}</p>
      </details>
      <WorkChanges work={comparison.work} />
      {diagnostics.map(({ code, message }) => (
        <p key={message} class={code === "warm_up_left_out" ? "muted" : "compare-doubt"}>
          {message}
        </p>
      ))}
    </section>
  );
}
