import type { ComponentType } from "preact";
import { tab } from "./state";
import { GraphView } from "./views/graph/GraphView";
import { OperatorsView } from "./views/operators/OperatorsView";
import { TimelineView } from "./views/timeline/TimelineView";

export interface Tab {
  id: string;
  title: string;
  View: ComponentType;
}

export const TABS: readonly [Tab, ...Tab[]] = [
  { id: "operators", title: "Operators", View: OperatorsView },
  { id: "graph", title: "Graph", View: GraphView },
  { id: "timeline", title: "Timeline", View: TimelineView },
];

export function currentTab(): Tab {
  return TABS.find(({ id }) => id === tab.value) ?? TABS[0];
}
