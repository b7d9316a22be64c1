import type { ComponentType } from "preact";
import type { RunInfo, ViewId } from "./answers";
import { BenchmarksView } from "./views/benchmarks/BenchmarksView";
import { CallsView } from "./views/calls/CallsView";
import { CollectivesView } from "./views/collectives/CollectivesView";
import { CompareView } from "./views/compare/CompareView";
import { GraphView } from "./views/graph/GraphView";
import { KernelsView } from "./views/kernels/KernelsView";
import { MemoryView } from "./views/memory/MemoryView";
import { OperatorsView } from "./views/operators/OperatorsView";
import { OverviewView } from "./views/overview/OverviewView";
import { PlanView } from "./views/plan/PlanView";
import { RanksView } from "./views/ranks/RanksView";
import { RooflineView } from "./views/roofline/RooflineView";
import { SourceView } from "./views/source/SourceView";
import { TimelineView } from "./views/timeline/TimelineView";
import { TransfersView } from "./views/transfers/TransfersView";
import type { ViewProps } from "./views/view";
import { WhatIfView } from "./views/whatif/WhatIfView";

export interface SubView {
  /** Its name in the server's `VIEWS`, which says what runs have it, and in the URL's `tab`. */
  id: ViewId;
  title: string;
  View: ComponentType<ViewProps>;
  /** Its times follow the choice between totals and means per step. */
  perStep?: boolean;
  /** Makes it the view that such a run opens on. */
  leads?: (info: RunInfo) => boolean;
  /** Puts it last in its tab, for a run of which it has little to say. */
  trails?: (info: RunInfo) => boolean;
}

export interface Tab {
  title: string;
  views: readonly SubView[];
}

// prettier-ignore
export const TABS: readonly Tab[] = [
  { title: "Overview", views: [
    { id: "overview", title: "Overview", View: OverviewView, perStep: true },
  ] },
  { title: "Operators", views: [
    { id: "operators", title: "Table", View: OperatorsView, perStep: true },
    { id: "kernels", title: "Kernels", View: KernelsView, perStep: true },
    { id: "source", title: "Python", View: SourceView, perStep: true },
    { id: "roofline", title: "Roofline", View: RooflineView, perStep: true },
  ] },
  { title: "Graph", views: [
    { id: "graph", title: "Graph", View: GraphView, perStep: true },
  ] },
  { title: "Timeline", views: [
    { id: "timeline", title: "Timeline", View: TimelineView },
  ] },
  { title: "Memory", views: [
    { id: "memory", title: "Memory", View: MemoryView },
  ] },
  { title: "Traffic", views: [
    { id: "calls", title: "Calls", View: CallsView, trails: (run) => !run.has_offloads },
    { id: "transfers", title: "Transfers", View: TransfersView, perStep: true },
    { id: "collectives", title: "Collectives", View: CollectivesView, perStep: true },
    { id: "ranks", title: "Ranks", View: RanksView, perStep: true },
  ] },
  { title: "Compare", views: [
    { id: "compare", title: "Changes", View: CompareView },
    { id: "benchmarks", title: "Benchmarks", View: BenchmarksView, leads: (run) => !run.events },
  ] },
  { title: "Predict", views: [
    { id: "whatif", title: "What if", View: WhatIfView, perStep: true },
    { id: "plan", title: "Plan", View: PlanView },
  ] },
];
