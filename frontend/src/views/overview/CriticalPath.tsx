import { batch } from "@preact/signals";
import { Button } from "../../components/controls";
import { Quantity } from "../../components/Quantity";
import { OperatorLink, Section } from "../../components/report/Report";
import { SplitBar } from "../../components/report/SplitBar";
import { TimeBar } from "../../components/TimeBar";
import { formatTime } from "../../format";
import { sharesOf } from "../../ledger";
import { criticalPath, selection, tab } from "../../state";
import type { Overview } from "./overview";

const OPERATORS_SHOWN = 5;

export function CriticalPath(props: {
  path: Overview["critical_path"] & {};
  divisor: number;
  ofJob: boolean;
}) {
  const { path, divisor } = props;
  const showIn = (view: string) =>
    batch(() => {
      criticalPath.value = true;
      selection.value = null;
      tab.value = view;
    });
  return (
    <Section
      title="Critical path"
      note={`The chain of work that the end waited for${props.ofJob ? ", as a mean over the ranks" : ""}. Some of its links are inferred.`}
      controls={
        <>
          <Button onClick={() => showIn("graph")}>In the graph</Button>
          <Button onClick={() => showIn("timeline")}>In the timeline</Button>
        </>
      }
    >
      <SplitBar legend parts={sharesOf(path.ledger, divisor)} />
      <div class="bar-list">
        {path.operators.slice(0, OPERATORS_SHOWN).map(({ key, critical_ns }) => (
          <>
            <OperatorLink operator={key} />
            <TimeBar parts={[["border", critical_ns]]} whole={path.operators[0]!.critical_ns} />
            <span class="numeric">
              <Quantity text={formatTime(critical_ns / divisor)} />
            </span>
          </>
        ))}
      </div>
    </Section>
  );
}
