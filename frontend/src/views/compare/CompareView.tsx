import { offline, useQuery } from "../../api";
import { Checkbox, Segmented, Toolbar } from "../../components/controls";
import { Empty, Failed, Loading } from "../../components/states";
import { formatTime, plural } from "../../format";
import { run } from "../../state";
import { ChangeGraph } from "./ChangeGraph";
import { ChangeTable, rowParams, TableControls } from "./ChangeTable";
import { LedgerChanges } from "./LedgerChanges";
import { intervalOf, signedShare, toneOf } from "./marks";
import type { Comparison, ComparisonPage, Side } from "./server";
import { baseRuns, countWarmUp, namesIn, pane, sides } from "./settings";
import { Sides } from "./Sides";
import "./compare.css";

const PANES = [
  { value: "table", label: "Table" },
  { value: "graph", label: "Graph", title: "The new run's graph, coloured by change" },
  { value: "ledger", label: "Wall time", title: "How each part of wall time changed" },
] as const;
const SUBJECTS = { step: "Step time", run: "The whole run", rows: "Sum of operator times" };
const VERDICTS = {
  slower: "significantly slower",
  faster: "significantly faster",
  noise: "no significant change",
};

export function CompareView() {
  return (
    <>
      {!offline && <Sides />}
      {namesIn(baseRuns).length ? (
        <Changes />
      ) : (
        <Empty title="Choose a base run to compare with">
          <p>
            The run on screen is the new side. Add repeats to both sides to tell a small change from
            the noise between runs. Every run must be under TensorBoard’s log directory.
          </p>
        </Empty>
      )}
    </>
  );
}

function Changes() {
  const isTable = pane.value === "table";
  // The table fetches its own rows. The graph links to the first few.
  const { data, error, loading } = useQuery<ComparisonPage>("compare", {
    ...sides(),
    ...(isTable ? { ...rowParams(), limit: 0 } : { limit: 20 }),
  });
  const head = error ? undefined : data;
  return (
    <>
      {head && <Verdict comparison={head.comparison} stale={loading} />}
      <Toolbar>
        <Segmented
          label="View"
          value={pane.value}
          options={PANES}
          onChange={(value) => (pane.value = value)}
        />
        <Checkbox
          label="Count warm-up"
          title="Count the first steps of each run, where they were slower than the rest"
          value={countWarmUp.value}
          onChange={(value) => (countWarmUp.value = value)}
        />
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
      ) : (
        <LedgerChanges ledger={head.comparison.ledger} />
      )}
    </>
  );
}

function Verdict({ comparison, stale }: { comparison: Comparison; stale: boolean }) {
  const { step, diagnostics } = comparison;
  const counted = ({ runs, steps }: Side) => `${plural(runs, "run")}, ${plural(steps, "step")}`;
  return (
    <section class="compare-verdict" aria-label="Verdict" aria-busy={stale}>
      <h2>
        {SUBJECTS[comparison.step_is]} went from {formatTime(step.base_ns)} to{" "}
        {formatTime(step.new_ns)}:{" "}
        <span class={`change change-${toneOf(step)}`}>
          {signedShare(step.change_share)},{" "}
          {step.low_ns === null ? "not tested" : VERDICTS[toneOf(step)]}
        </span>
      </h2>
      {/* The graph needs the room. */}
      <details open={pane.value !== "graph"}>
        <summary class="muted">
          {step.low_ns !== null && `Interval: ${intervalOf(step)}. `}
          Base: {counted(comparison.base)}. New: {counted(comparison.new)}.
          {diagnostics.length > 0 && ` ${plural(diagnostics.length, "note")}.`}
        </summary>
        <p class="muted">{comparison.coverage}</p>
        {diagnostics.map(({ code, message }) => (
          <p key={message} class={code === "warm_up_left_out" ? "muted" : "compare-doubt"}>
            {message}
          </p>
        ))}
      </details>
    </section>
  );
}
