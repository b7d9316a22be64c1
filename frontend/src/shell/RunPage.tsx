/** One run: its loading, and then its summary and views. */
import { useEffect, useRef } from "preact/hooks";
import type { Answer, RunInfo } from "../answers";
import { queryUrl, revision, useQuery } from "../api";
import { Failed, Loading } from "../components/states";
import { shorten } from "../format";
import { shortKeys } from "../names";
import { forgetEvent, perStep, rank, run, step } from "../state";
import { withoutHistory } from "../url";
import { Header } from "./Header";
import { Ledger } from "./Ledger";
import { LoadProgress } from "./LoadProgress";
import { MajorNotices, Notice } from "./Notices";
import { Figures } from "./summary";
import { usePoll } from "./usePoll";
import { Workspace } from "./Workspace";

type Status = Answer<"status">;

const WHOLE_RUN = { step: null, rank: null, warm_up: null };

export function RunPage({ runs }: { runs: string[] }) {
  const { data: status, error } = usePoll<Status>(
    queryUrl("status", WHOLE_RUN),
    (answer) => answer.revision === null && answer.loading_s !== null,
  );
  useEffect(() => {
    if (status?.revision) revision.value = status.revision;
  }, [status?.revision]);

  // The views stay mounted while a newer revision comes in.
  const readyRun = useRef("");
  if (status?.revision === revision.value) readyRun.current = run.value;
  const ready = status !== undefined && readyRun.current === run.value;
  const info = useQuery("run_info", ready ? WHOLE_RUN : null).data;
  const views = useQuery("views", ready ? WHOLE_RUN : null).data?.names;
  const summary = useQuery("summary", ready && isKnown(info) ? { per_step: perStep.value } : null);
  useValidState(info);
  useEffect(() => {
    shortKeys.value = new Map(Object.entries(info?.short_keys ?? {}));
  }, [info]);

  const failure = status?.error ?? error;
  return (
    <>
      <Header runs={runs} info={info}>
        <dl class="figures">
          {summary.data && info && <Figures summary={summary.data} info={info} />}
        </dl>
      </Header>
      {ready ? (
        <>
          <Ledger summary={summary.data} estimated={info?.estimated_ledger} />
          {status?.error && (
            <Notice title="Showing an earlier state of this run.">{status.error}</Notice>
          )}
          {summary.error && <Notice title="There is no summary.">{summary.error}</Notice>}
          <MajorNotices diagnostics={summary.data?.diagnostics ?? []} />
          {isKnown(info) && <Workspace info={info} offered={views} summary={summary.data} />}
        </>
      ) : failure ? (
        <Failed title={`The run “${shorten(run.value)}” could not be read`} error={failure}>
          <p>Other runs are not affected. This one is read again when its files change.</p>
        </Failed>
      ) : (
        <Loading title={`Reading ${shorten(run.value)}…`}>
          {status?.progress && (
            <LoadProgress progress={status.progress} seconds={status.loading_s ?? 0} />
          )}
        </Loading>
      )}
    </>
  );
}

const hasStep = (info: RunInfo) =>
  step.value === null || info.steps.some(({ number }) => number === step.value);
const hasRank = (info: RunInfo) => rank.value === null || info.ranks.includes(rank.value);

/** Whether the run has the chosen step and rank. An old link may name ones that it has not. */
function isKnown(info: RunInfo | undefined): boolean {
  return info ? hasStep(info) && hasRank(info) : step.value === null && rank.value === null;
}

function useValidState(info: RunInfo | undefined): void {
  const seen = useRef({ run: "", events: 0 });
  useEffect(() => {
    if (!info) return;
    withoutHistory(() => {
      if (!hasStep(info)) step.value = null;
      if (!hasRank(info)) rank.value = null;
      if (seen.current.run === run.value && seen.current.events !== info.events) forgetEvent();
    });
    seen.current = { run: run.value, events: info.events };
  }, [info, step.value, rank.value]);
}
