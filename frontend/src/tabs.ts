import type { ComponentType } from "preact";
import type { RunInfo } from "./shell/Header";
import { BenchmarksView } from "./views/benchmarks/BenchmarksView";
import { hasBenchmarks } from "./views/benchmarks/server";
import { CallsView } from "./views/calls/CallsView";
import { CompareView } from "./views/compare/CompareView";
import { GraphView } from "./views/graph/GraphView";
import { OperatorsView } from "./views/operators/OperatorsView";
import { OverviewView } from "./views/overview/OverviewView";
import { PlanView } from "./views/plan/PlanView";
import { RanksView } from "./views/ranks/RanksView";
import { TimelineView } from "./views/timeline/TimelineView";
import { TransfersView } from "./views/transfers/TransfersView";

export interface ViewProps {
  info: RunInfo | undefined;
  /** What totals are divided by before they are shown. */
  divisor: number;
}

export interface Tab {
  id: string;
  title: string;
  View: ComponentType<ViewProps>;
  /** Its times follow the choice between totals and means per step. */
  perStep?: boolean;
  /** Leaves the tab out for runs that it has nothing to say about. */
  applies?: (info: RunInfo) => boolean;
  /** Makes it the tab that such a run opens on. */
  leads?: (info: RunInfo) => boolean;
}

export const TABS: readonly [Tab, ...Tab[]] = [
  { id: "overview", title: "Overview", View: OverviewView, perStep: true },
  { id: "operators", title: "Operators", View: OperatorsView, perStep: true },
  { id: "graph", title: "Graph", View: GraphView, perStep: true },
  { id: "timeline", title: "Timeline", View: TimelineView },
  { id: "calls", title: "Calls", View: CallsView },
  { id: "transfers", title: "Transfers", View: TransfersView, perStep: true },
  { id: "compare", title: "Compare", View: CompareView },
  { id: "plan", title: "Plan", View: PlanView },
  {
    id: "ranks",
    title: "Ranks",
    View: RanksView,
    perStep: true,
    applies: (info) => info.ranks.length > 1,
  },
  {
    id: "benchmarks",
    title: "Benchmarks",
    View: BenchmarksView,
    applies: hasBenchmarks,
    leads: (info) => !info.events,
  },
];
