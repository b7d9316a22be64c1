/** The tabs, the open view and the details of the selection. */
import { useErrorBoundary, useRef } from "preact/hooks";
import type { RunInfo, Summary } from "../answers";
import { messageOf } from "../api";
import { Segmented, Spacer } from "../components/controls";
import { Failed } from "../components/states";
import { DetailsPanel } from "../details/DetailsPanel";
import { useShortcuts } from "../shortcuts";
import { perStep, selection, tab } from "../state";
import { TABS, type SubView, type Tab } from "../tabs";
import type { ViewProps } from "../views/view";
import { Notes } from "./Notices";
import { divisor } from "./summary";
import { TabList } from "./TabList";
import { useToolbarsEnd } from "./useToolbarsEnd";
import { useViewFocus } from "./useViewFocus";

/** `offered` names the views that the run can answer. */
export function Workspace(props: { info?: RunInfo; offered?: string[]; summary?: Summary }) {
  const { info, offered = ["overview"], summary } = props;
  // A view that the URL names stays, and says itself why it has nothing to show.
  const isShown = ({ id }: SubView) => offered.includes(id) || id === tab.value;
  const place = ({ trails }: SubView) => Number(info !== undefined && trails?.(info) === true);
  const tabs = TABS.map(({ title, views }) => ({
    title,
    views: views.filter(isShown).sort((a, b) => place(a) - place(b)),
  })).filter(({ views }) => views.length);
  const views = tabs.flatMap(({ views }) => views);
  const current =
    views.find(({ id }) => id === tab.value) ??
    views.find(({ leads }) => info && leads?.(info)) ??
    views[0]!;
  const openTab = tabs.find(({ views }) => views.includes(current))!;
  const lastViewed = useRef(new Map<string, SubView>()).current;
  lastViewed.set(openTab.title, current);
  const viewOf = ({ title, views }: Tab) =>
    views.find((view) => view === lastViewed.get(title)) ?? views[0]!;

  const panel = useRef<HTMLDivElement>(null);
  const focusView = useViewFocus(panel, current.id);
  const toolbarsEnd = useToolbarsEnd(panel);
  useShortcuts("Everywhere", [
    ...tabs.map((item, index) => ({
      keys: [String(index + 1)],
      description: item.title,
      run: () => {
        tab.value = viewOf(item).id;
        focusView(tab.value);
      },
    })),
    { keys: ["Escape"], description: "Clear the selection", run: () => (selection.value = null) },
  ]);

  return (
    <>
      <nav class="tabs">
        <TabList
          label="Views"
          items={tabs}
          current={openTab}
          onOpen={(item) => (tab.value = viewOf(item).id)}
        />
        <Spacer />
        <Notes diagnostics={summary?.diagnostics ?? []} />
        {current.perStep && Boolean(info?.steps.length) && (
          <Segmented
            label="Times"
            value={perStep.value}
            options={[
              { value: false, label: "Total", title: "Added up over the chosen steps" },
              { value: true, label: "Per step", title: "Totals divided by the number of steps" },
            ]}
            onChange={(value) => (perStep.value = value)}
          />
        )}
      </nav>
      {openTab.views.length > 1 && (
        <nav class="tabs sub-views" aria-label={openTab.title}>
          <TabList
            label={`Views in ${openTab.title}`}
            items={openTab.views}
            current={current}
            onOpen={({ id }) => (tab.value = id)}
          />
        </nav>
      )}
      <main
        class={selection.value ? "workspace with-details" : "workspace"}
        style={{ "--toolbars-end": `${toolbarsEnd}px` }}
      >
        <div ref={panel} class="pane" role="tabpanel" aria-label={openTab.title}>
          <Guarded
            key={current.id}
            View={current.View}
            info={info}
            divisor={summary ? divisor(summary) : 1}
          />
        </div>
        {selection.value && (
          <DetailsPanel
            selected={selection.value}
            openTab={current.id}
            predicts={current.id !== "whatif" && views.some(({ id }) => id === "whatif")}
          />
        )}
      </main>
    </>
  );
}

/** A fault in one view leaves the others usable. */
function Guarded({ View, ...props }: Pick<SubView, "View"> & ViewProps) {
  const boundary = useErrorBoundary((error) => console.error(error));
  const fault: unknown = boundary[0];
  return fault ? <Failed error={messageOf(fault)} onRetry={boundary[1]} /> : <View {...props} />;
}
