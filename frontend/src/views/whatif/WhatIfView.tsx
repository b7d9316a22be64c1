/** What a change would save: the run replayed with it, beside the run as it was measured. */
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { offline, useQuery } from "../../api";
import { Estimate, Legend } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { Report, Section } from "../../components/report/Report";
import { Failed, Loading } from "../../components/states";
import { TimeBar } from "../../components/TimeBar";
import { formatShare, formatTime, withUnitsJoined } from "../../format";
import { LEDGER_PARTS, type LedgerTimes } from "../../ledger";
import { perStep } from "../../state";
import { sumOverRanks } from "../operators/ranks";
import { givenPeaks } from "../roofline/peaks";
import type { ViewProps } from "../view";
import { Changes } from "./Changes";
import { namedChanges, scaleParams, setNamed, titleOf, tryFaster, type WhatIf } from "./scenario";
import { StepPicture } from "./StepPicture";
import "./whatif.css";

type Row = WhatIf["rows"][number];

/** While a slider is dragged, the server is asked only when it rests this long. */
const REST_MS = 80;

export function WhatIfView({ info, divisor }: ViewProps) {
  const shared = { per_step: perStep.value, ...givenPeaks() };
  const ranking = useQuery("whatif", shared);
  const [scale, change] = [useRested(scaleParams()), namedChanges()];
  const tries = !offline && scale.length + change.length > 0;
  const tried = useQuery("whatif", tries ? { ...shared, scale, change, picture: true } : null);
  if (ranking.error) return <Failed error={ranking.error} />;
  if (!ranking.data && !tried.data) return <Loading title="Replaying the run…" />;
  const ofJob = Boolean(sumOverRanks(info));
  const caveats = tried.data ?? ranking.data;
  return (
    // Side by side, so that trying a row does not move the rows.
    <div class="whatif">
      <Report label="What is worth speeding up">
        {ranking.data ? <Ranking answer={ranking.data} ofJob={ofJob} /> : <Loading />}
      </Report>
      {!offline && (
        <Report label="What if">
          <Changes offered={ranking.data?.named_changes.map(({ name }) => name) ?? []} />
          {tried.error && (
            <p class="section-wide whatif-error" role="alert">
              This cannot be predicted: {tried.error}
            </p>
          )}
          {tried.data && (
            <Prediction answer={tried.data} divisor={divisor} busy={tried.loading} ofJob={ofJob} />
          )}
          {tried.data?.picture && (
            <StepPicture picture={tried.data.picture} ranks={info?.ranks.length ?? 1} />
          )}
          {caveats && <Caveats answer={caveats} />}
        </Report>
      )}
    </div>
  );
}

function useRested(values: string[]): string[] {
  const [rested, setRested] = useState(values);
  useEffect(() => {
    const timer = setTimeout(() => setRested(values), REST_MS);
    return () => clearTimeout(timer);
  }, [values.join("\n")]);
  return rested;
}

function Prediction(props: { answer: WhatIf; divisor: number; busy: boolean; ofJob: boolean }) {
  const { answer, divisor } = props;
  const { measured_ledger, predicted_ledger, measured_step_ns, predicted_step_ns } = answer;
  const ofSteps = measured_step_ns !== null && predicted_step_ns !== null;
  const [before, after] = ofSteps
    ? [measured_step_ns, predicted_step_ns]
    : [answer.measured_ns, answer.predicted_ns];
  const share = formatShare(Math.abs(after / before - 1));
  const bar = (title: string, ledger: LedgerTimes, time: number, estimated: boolean) => (
    <>
      <span>{title}</span>
      <TimeBar
        parts={LEDGER_PARTS.map(([field, color]) => [color, (ledger[field] ?? 0) / divisor])}
        whole={Math.max(answer.measured_ns, answer.predicted_ns)}
      />
      <span class="numeric">
        {estimated && <Estimate />}
        {formatTime(time)}
      </span>
    </>
  );
  const legend = LEDGER_PARTS.flatMap(([field, color, name]) => {
    const times = [measured_ledger, predicted_ledger].map((side) => (side[field] ?? 0) / divisor);
    const [from, to] = times.map(formatTime);
    const label = `${name} ${from}${from === to ? "" : ` → ~${to}`}`;
    return Math.max(...times) > 0.002 * answer.measured_ns ? [{ color, label }] : [];
  });
  return (
    <Section wide title="Prediction" note={props.ofJob && "As a mean over the ranks."}>
      <p class="whatif-headline" role="status" aria-busy={props.busy}>
        {ofSteps ? "A step" : "The run"} would take <Estimate />
        <strong>{withUnitsJoined(formatTime(after))}</strong> in place of{" "}
        {withUnitsJoined(formatTime(before))}:{" "}
        {after === before ? "no change" : `${share} ${after < before ? "less" : "more"}`}.
      </p>
      {answer.limit && <p>The limit is then {answer.limit.words}.</p>}
      <div class="bar-list">
        {bar("Measured", measured_ledger, answer.measured_ns, false)}
        {bar("Predicted", predicted_ledger, answer.predicted_ns, true)}
      </div>
      <Legend items={legend} />
    </Section>
  );
}

function Caveats({ answer }: { answer: WhatIf }) {
  const { replay_error, inferred_share, notes } = answer;
  return (
    <p class="muted section-wide whatif-caveats">
      These are estimates. With no change the replay is off by {formatShare(Math.abs(replay_error))}
      {inferred_share !== null &&
        `, and ${formatShare(inferred_share)} of its dependencies are inferred`}
      . It does not know contention. {withUnitsJoined(notes.join(" "))}
    </p>
  );
}

function Ranking({ answer, ofJob }: { answer: WhatIf; ofJob: boolean }) {
  const { rows, named_changes, limit } = answer;
  const longest = (shown: Row[]) =>
    Math.max(...shown.flatMap((row) => [row.suggested_ns, row.saving_ns]));
  const table = (label: string, shown: Row[], choose: (name: string) => void) => (
    <PlainTable<Row>
      label={label}
      columns={answer.columns.filter(({ field }) => field !== "factor")}
      rows={shown}
      cells={{
        name: ({ name }) =>
          offline ? (
            <Name name={titleOf(name)} />
          ) : (
            <button type="button" class="link operator-link" onClick={() => choose(name)}>
              <Name name={titleOf(name)} />
            </button>
          ),
        suggested_ns: (row: Row, formatted: ComponentChildren) => (
          <WithBar parts={[["border", row.suggested_ns]]} whole={longest(shown)}>
            {formatted}
          </WithBar>
        ),
        saving_ns: (row: Row, formatted: ComponentChildren) => (
          <WithBar parts={[["accent", row.saving_ns]]} whole={longest(shown)}>
            <Estimate />
            {formatted}
          </WithBar>
        ),
      }}
    />
  );
  return (
    <>
      <Section
        wide
        title="What is worth speeding up"
        note={`What each would save by itself if it were twice as fast${ofJob ? ", as a mean over the ranks" : ""}.${
          limit ? ` The limit now is ${limit.words}.` : ""
        }${offline ? " To try other changes, open the run with opclock view." : ""}`}
      >
        {table("Twice as fast", rows, tryFaster)}
        {offline && <Caveats answer={answer} />}
      </Section>
      {named_changes.length > 0 && (
        <Section wide title="Other changes" note="What each would save by itself.">
          {table("Other changes", named_changes, (name) => setNamed(name, true))}
        </Section>
      )}
    </>
  );
}
