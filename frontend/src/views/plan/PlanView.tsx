import { useState } from "preact/hooks";
import { queryUrl, useQuery } from "../../api";
import { Button, Segmented, Spacer, Toolbar } from "../../components/controls";
import { Legend } from "../../components/marks";
import { Name } from "../../components/Name";
import { Empty, Failed, Loading } from "../../components/states";
import { formatShare, formatTime } from "../../format";
import { useShortcuts } from "../../shortcuts";
import { run } from "../../state";
import { CANVAS_SHORTCUTS } from "../graph/GraphCanvas";
import type { Box } from "../graph/picture";
import { KINDS } from "./Gantt";
import { Placement } from "./Placement";
import { isChanged, pin, pins, planParams, reset } from "./settings";
import { Sidebar } from "./Sidebar";
import type { Plan, Side } from "./types";
import "./plan.css";

const SIDES: { value: Side | undefined; label: string }[] = [
  { value: "host", label: "Host" },
  { value: "device", label: "Device" },
  { value: undefined, label: "Let the plan decide" },
];

export function PlanView() {
  const { data, error } = useQuery("plannable");
  if (error) return <Failed error={error} />;
  if (!data) return <Loading title="Planning…" />;
  if (!data.reason) return <RunPlan key={run.value} />;
  return (
    <Empty title="No plan for this run">
      <p>{data.reason}</p>
    </Empty>
  );
}

function RunPlan() {
  const params = planParams();
  const { data: plan, error, loading } = useQuery("plan", params);
  const [view, setView] = useState<{ open?: string[]; reveal?: string }>({});
  const [picked, setPicked] = useState<Box>();
  const drawn = useQuery("plan_pictures", plan && !loading ? { ...params, ...view } : null);
  // The last pictures stay while a new plan is made, so that the graphs keep their place.
  const [pictures, setPictures] = useState(drawn.data);
  if (drawn.data && drawn.data !== pictures) setPictures(drawn.data);
  useShortcuts("Graphs", CANVAS_SHORTCUTS);

  // An empty list cannot be sent, but the whole graph's id, which is empty, can.
  const openNow = () => {
    const boxes = pictures ? [...pictures.current.boxes, ...pictures.proposed.boxes] : [];
    return [...new Set(["", ...boxes.flatMap((box) => (box.open ? box.id : []))])];
  };
  const onToggle = ({ id, open }: Box) =>
    setView({ open: open ? openNow().filter((it) => it !== id) : [...openNow(), id] });
  const onPick = (box: Box) => {
    setPicked(box);
    if (!view.open) setView({ open: openNow() });
  };
  const span = plan ? Math.max(plan.current.latency_ns.high, plan.proposed.latency_ns.high) : 0;
  const failure = error ?? drawn.error;
  const shared = { span, onToggle, onPick, picked: picked?.id };
  const visit = !drawn.loading && drawn.data && view.reveal && view;

  return (
    <>
      <Toolbar>
        <h2 class="plan-advice" aria-live="polite">
          {plan?.advice ?? "Plan"}
        </h2>
        <Spacer />
        {isChanged() && <Button onClick={reset}>Reset</Button>}
        <a
          class="button"
          download="plan.json"
          title="For a partitioner's force-fuse and no-fuse options"
          href={queryUrl("plan_nodes", params)}
        >
          Node lists (JSON)
        </a>
      </Toolbar>
      <div class="plan" aria-busy={loading}>
        <Sidebar plan={plan} onShow={(reveal) => setView({ open: openNow(), reveal })} />
        <div class="pane">
          {failure ? (
            <Failed title="No plan with these inputs" error={failure} />
          ) : !plan ? (
            <Loading title="Planning…" />
          ) : (
            <>
              <Check plan={plan} />
              <div class="plan-placements">
                <Placement
                  title="Current"
                  prediction={plan.current}
                  picture={pictures?.current}
                  {...{ visit, ...shared }}
                />
                <Placement
                  title="Proposed"
                  prediction={plan.proposed}
                  picture={pictures?.proposed}
                  {...{ visit, ...shared }}
                />
              </div>
              <footer class="plan-footer">
                <Mover box={picked} />
                <Spacer />
                <Legend items={Object.values(KINDS)} />
              </footer>
            </>
          )}
        </div>
      </div>
    </>
  );
}

/** How far the model can be trusted, and how close the proposal is to the best possible. */
function Check({ plan }: { plan: Plan }) {
  const { measured_step_ns: step, model_error: error } = plan;
  return (
    <p class="plan-check muted">
      {error === null
        ? "The run has no step time to check the model against."
        : `Check: the measured step is ${formatTime(step)}, and the model of it, built from the ` +
          `same run, is off by ${formatShare(Math.abs(error))}.`}{" "}
      <span title="The minimum cut is the least compute plus transfer, if calls were free">
        The proposal's compute, copies and calls are {formatShare(plan.gap)} above the lower bound
        of {formatTime(plan.lower_bound_ns)}.
      </span>{" "}
      {plan.proposed.latency_ns.low < plan.proposed.latency_ns.high &&
        "The charts show the cautious end of the speed-up."}
    </p>
  );
}

function Mover({ box }: { box: Box | undefined }) {
  const name = box?.key;
  if (!name) {
    return (
      <span class="muted">
        {box
          ? "Open this group to move its parts."
          : "Outlined boxes move. Click one to place it yourself."}
      </span>
    );
  }
  return (
    <div class="plan-line">
      <Name name={name} />
      <Segmented
        label="Run on"
        value={pins().find((it) => it.name === name)?.side}
        options={SIDES}
        onChange={(side) => pin(name, side)}
      />
    </div>
  );
}
