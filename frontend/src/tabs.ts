import type { ComponentType } from "preact";
import { GraphView } from "./views/graph/GraphView";
import { TimelineView } from "./views/timeline/TimelineView";

export interface Tab {
  id: string;
  title: string;
  View: ComponentType;
}

export const TABS: readonly [Tab, ...Tab[]] = [
  { id: "graph", title: "Graph", View: GraphView },
  { id: "timeline", title: "Timeline", View: TimelineView },
];
