import { useEffect } from "preact/hooks";
import type { RunList } from "../answers";
import { Empty, Failed, Loading } from "../components/states";
import { run } from "../state";
import { withoutHistory } from "../url";
import { Header } from "./Header";
import { NoRuns } from "./NoRuns";
import { Notice } from "./Notices";
import { RunPage } from "./RunPage";
import { usePoll } from "./usePoll";
import "./shell.css";

export function App() {
  const { data: list, error } = usePoll<RunList>("runs");

  useEffect(() => {
    if (run.value || !list?.runs.length) return;
    const newest = list.runs.reduce((a, b) => (b.modified_s > a.modified_s ? b : a));
    withoutHistory(() => (run.value = newest.name));
  }, [list, run.value]);

  const renamed = new Map(Object.entries(list?.aliases ?? {})).get(run.value);
  useEffect(() => {
    if (renamed) withoutHistory(() => (run.value = renamed));
  }, [renamed]);

  if (!list) {
    return error ? (
      <Failed title="The runs could not be listed" error={error} />
    ) : (
      <Loading title="Looking for profiles…" />
    );
  }
  if (!list.runs.length) return <NoRuns list={list} />;
  const names = list.runs.map(({ name }) => name);
  return (
    <>
      {[error ?? [], list.problems].flat().map((problem) => (
        <Notice key={problem}>{problem}</Notice>
      ))}
      {names.includes(run.value) ? (
        <RunPage runs={names} />
      ) : (
        run.value &&
        !renamed && (
          <>
            <Header runs={names} />
            <Empty title={`There is no run named “${run.value}”`}>
              <p>Pick another above. If it is still being recorded, it will appear here.</p>
            </Empty>
          </>
        )
      )}
    </>
  );
}
