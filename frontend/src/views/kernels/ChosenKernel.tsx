/** The chosen row's whole name, and the ways from it to its operators and its runs. */
import { batch } from "@preact/signals";
import type { Answer } from "../../answers";
import { Button, Spacer } from "../../components/controls";
import { CopyButton, SelectLink } from "../../details/parts";
import { formatCount, formatTime } from "../../format";
import { selection, tab, type Selection } from "../../state";
import { makeRoomFor } from "../operators/settings";
import { pickedKinds, search as timelineSearch } from "../timeline/settings";

export type Row = Answer<"kernels">["rows"][number];

const NO_OPERATOR = "(no operator)";
const MOST_OPERATORS = 5;
/** A search travels in the URL, which servers limit. */
const LONGEST_SEARCH = 2000;

/** `onList` is given for a kind, and lists its kernels. */
export function ChosenKernel(props: { row: Row; onList?: () => void; onClose: () => void }) {
  const { row, onList } = props;
  const operators = row.operators.slice(0, MOST_OPERATORS);
  const { key = "" } = operators.find(({ type }) => type !== NO_OPERATOR) ?? operators[0] ?? {};
  const largest: Selection = { by: "node", key };
  const showOperator = (view: string) =>
    batch(() => {
      if (view === "operators") makeRoomFor(largest);
      selection.value = largest;
      tab.value = view;
    });
  const showRuns = () =>
    batch(() => {
      selection.value = null;
      pickedKinds.value = "";
      timelineSearch.value = `"${row.name.slice(0, LONGEST_SEARCH)}"`;
      tab.value = "timeline";
    });
  return (
    <section class="chosen-kernel" aria-label="Chosen kernel">
      <div class="chosen-kernel-actions">
        {onList ? (
          <Button onClick={onList}>List its kernels</Button>
        ) : (
          <>
            <Button title="Show its largest operator" onClick={() => showOperator("operators")}>
              In table
            </Button>
            <Button title="Show its largest operator" onClick={() => showOperator("graph")}>
              In graph
            </Button>
            <Button title="Highlight each of its runs" onClick={showRuns}>
              In timeline
            </Button>
            <CopyButton text={row.name} />
          </>
        )}
        {(row.configurations ?? 0) > 1 && (
          <span class="muted">
            Launched in {formatCount(row.configurations)} configurations. The row shows the one that
            took most time.
          </span>
        )}
        <Spacer />
        <Button onClick={props.onClose}>Close</Button>
      </div>
      <code tabIndex={0}>{row.demangled_name ?? row.name}</code>
      <ul aria-label="Launched by">
        <li class="muted">Launched by</li>
        {operators.map(({ key, type, device_ns }) => (
          <li key={key}>
            {type === NO_OPERATOR && !onList ? type : <SelectLink target={key} />}
            <span>{formatTime(device_ns)}</span>
          </li>
        ))}
        {row.operator_count > operators.length && (
          <li class="muted">and {formatCount(row.operator_count - operators.length)} more</li>
        )}
      </ul>
    </section>
  );
}
