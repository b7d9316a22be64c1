/** The tabs, the open view and the details of the selection. */
import { useErrorBoundary, useRef } from "preact/hooks";
import { messageOf, offline } from "../api";
import { Segmented, Spacer } from "../components/controls";
import { Failed } from "../components/states";
import { DetailsPanel } from "../details/DetailsPanel";
import { useShortcuts } from "../shortcuts";
import { perStep, selection, tab } from "../state";
import { TABS, type Tab, type ViewProps } from "../tabs";
import type { RunInfo } from "./Header";
import { Notes } from "./Notices";
import { divisor, type Summary } from "./summary";
import { useViewFocus } from "./useViewFocus";

const ARROW_MOVES: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

export function Workspace({ info, summary }: { info?: RunInfo; summary?: Summary }) {
  const tabs = TABS.filter(({ id, applies }) =>
    info ? (applies?.(info) ?? true) : !applies || id === tab.value,
  ).filter(({ id }) => (offline?.hasTab(id) ?? true) || id === tab.value);
  const current =
    tabs.find(({ id }) => id === tab.value) ??
    tabs.find(({ leads }) => info && leads?.(info)) ??
    TABS[0];
  const panel = useRef<HTMLDivElement>(null);
  const focusView = useViewFocus(panel, current.id);
  useShortcuts("Everywhere", [
    ...tabs.slice(0, 9).map(({ id, title }, index) => ({
      keys: [String(index + 1)],
      description: title,
      run: () => {
        tab.value = id;
        focusView(id);
      },
    })),
    { keys: ["Escape"], description: "Clear the selection", run: () => (selection.value = null) },
  ]);

  const onKeyDown = (event: KeyboardEvent) => {
    const move = ARROW_MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    const next = tabs.at((tabs.indexOf(current) + move) % tabs.length)!;
    tab.value = next.id;
    document.getElementById(`tab-${next.id}`)?.focus();
  };

  return (
    <>
      <nav class="tabs">
        <div role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
          {tabs.map(({ id, title }) => (
            <button
              type="button"
              role="tab"
              key={id}
              id={`tab-${id}`}
              aria-selected={id === current.id}
              tabIndex={id === current.id ? 0 : -1}
              onClick={() => (tab.value = id)}
            >
              {title}
            </button>
          ))}
        </div>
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
      <main class="workspace">
        <div ref={panel} class="pane" role="tabpanel" aria-labelledby={`tab-${current.id}`}>
          <Guarded
            key={current.id}
            View={current.View}
            info={info}
            divisor={summary ? divisor(summary) : 1}
          />
        </div>
        {selection.value && <DetailsPanel selected={selection.value} openTab={current.id} />}
      </main>
    </>
  );
}

/** A fault in one view leaves the others usable. */
function Guarded({ View, ...props }: Pick<Tab, "View"> & ViewProps) {
  const fault: unknown = useErrorBoundary((error) => console.error(error))[0];
  return fault ? <Failed error={messageOf(fault)} /> : <View {...props} />;
}
