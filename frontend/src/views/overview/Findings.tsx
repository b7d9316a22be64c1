import { batch } from "@preact/signals";
import { offline } from "../../api";
import { Estimate } from "../../components/marks";
import { Section } from "../../components/report/Report";
import { formatShare, formatTime, plural, shorten, withUnitsJoined } from "../../format";
import { LEDGER_PARTS, type LedgerTimes } from "../../ledger";
import { selection, tab } from "../../state";
import { makeRoomFor, showAllRows } from "../operators/settings";
import { setScenario } from "../whatif/scenario";
import type { Overview } from "./overview";

/** With no finding, where to look next, by the largest part of wall time. */
const NEXT: Record<string, string> = {
  waiting_ns: "If the host waits in an offload call, Traffic → Calls takes that call apart.",
  idle_ns: "The timeline shows where the gaps are, and the notes on the run what was not recorded.",
};

export function Findings(props: { overview: Overview; divisor: number; estimated?: boolean }) {
  const { divisor, estimated } = props;
  const { findings, ledger, wall_ns } = props.overview;
  if (!findings.length) {
    const timeOf = (field: keyof LedgerTimes) => ledger?.[field] ?? 0;
    const [field, , name, meaning] = LEDGER_PARTS.reduce((a, b) =>
      timeOf(b[0]) > timeOf(a[0]) ? b : a,
    );
    return (
      <Section title="No findings">
        <p>
          The largest part of wall time is{" "}
          <strong>
            {name}, {formatShare(timeOf(field) / wall_ns!)}
          </strong>
          . {meaning} {NEXT[field] ?? "To go faster, start with the slowest layers and operators."}
        </p>
      </Section>
    );
  }
  return (
    <Section
      title="Findings"
      note={
        findings.length > 1 &&
        "Largest predicted saving first. The savings overlap, so they do not add up."
      }
    >
      <ol class="findings">
        {findings.map(
          ({
            code,
            title,
            evidence,
            advice,
            saving_ns,
            saving_share,
            link,
            region,
            ...finding
          }) => (
            <li key={code} data-code={code}>
              <div class="overview-line">
                <h3>{title}</h3>
                <span
                  hidden={link.view === "memory"}
                  title="An upper bound on the wall time that a fix could save"
                >
                  saves at most {estimated && <Estimate />}
                  <strong>{formatTime(saving_ns / divisor)}</strong>
                  {divisor > 1 && " a step"} ({formatShare(saving_share)})
                </span>
              </div>
              <p class="muted">
                {withUnitsJoined(shorten(evidence, 600))}
                {divisor > 1 &&
                  link.view !== "memory" &&
                  ` These are totals over ${plural(divisor, "step")}.`}
              </p>
              <p>
                {advice} <ShowIn view={link.view} operator={link.key} region={region} />
                {code === "cpu_island" && !offline && <ShowIn view="plan" operator={null} />}
              </p>
              <Predicted {...finding} divisor={divisor} />
            </li>
          ),
        )}
      </ol>
    </Section>
  );
}

function Predicted(
  props: Pick<Overview["findings"][number], "predicted_saving_ns" | "prediction"> & {
    divisor: number;
  },
) {
  const { predicted_saving_ns, prediction, divisor } = props;
  if (predicted_saving_ns === null || !prediction) return null;
  const { assumes, limit, scale, change } = prediction;
  const show = () =>
    batch(() => {
      setScenario(scale, change);
      tab.value = "whatif";
    });
  return (
    <p class="finding-prediction">
      A replay saves {predicted_saving_ns > 0 && <Estimate reason="Predicted, not measured" />}
      <strong>{predicted_saving_ns ? formatTime(predicted_saving_ns / divisor) : "nothing"}</strong>
      {divisor > 1 && predicted_saving_ns > 0 && " a step"} {assumes}.
      {limit && ` The limit is then ${shorten(limit, 200)}.`}{" "}
      {!offline && scale.length + change.length > 0 && (
        <button type="button" class="link" onClick={show}>
          See the prediction
        </button>
      )}
    </p>
  );
}

function ShowIn(props: { view: string; operator: string | null; region?: string | null }) {
  const { view, operator, region } = props;
  const show = () =>
    batch(() => {
      tab.value = view;
      selection.value = operator ? { by: "node", key: operator } : null;
      if (region) selection.value = { by: "region", key: region };
      if (selection.value) makeRoomFor(selection.value);
      else showAllRows();
    });
  return (
    <button type="button" class="link" onClick={show}>
      Show in {view}
    </button>
  );
}
