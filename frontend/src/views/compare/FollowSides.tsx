/** Compares anew when the files of a run on either side change. */
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Answer } from "../../answers";
import { askAgain, offline, queryUrl } from "../../api";
import { Failed, Loading } from "../../components/states";
import { Notice } from "../../shell/Notices";
import { usePoll } from "../../shell/usePoll";
import { run } from "../../state";
import { baseRuns, namesIn, newRuns } from "./settings";

export function FollowSides({ children }: { children: ComponentChildren }) {
  const others = [...namesIn(baseRuns), ...namesIn(newRuns)];
  const url = queryUrl("status", { with: others, step: null, rank: null, warm_up: null });
  const { data: status, error } = usePoll<Answer<"status">>(
    url,
    (answer) => answer.revision === null && answer.loading_s !== null,
  );
  const revision = status?.revision;
  const compared = useRef(revision);
  useEffect(() => {
    if (compared.current && revision) askAgain();
    compared.current = revision;
  }, [revision]);

  // A comparison that was asked for before the first revision could be older than that.
  if (!revision) {
    const failure = status?.error ?? error;
    return failure ? (
      <Failed title="These runs could not be compared" error={failure}>
        <p>They are read again when their files change.</p>
      </Failed>
    ) : (
      <Loading />
    );
  }
  return (
    <>
      {status.error && <Notice title="Comparing an earlier state of a run.">{status.error}</Notice>}
      {!offline && namesIn(baseRuns).includes(run.value) && (
        <Notice title="This run is compared with itself.">Remove it from the base side.</Notice>
      )}
      {children}
    </>
  );
}
