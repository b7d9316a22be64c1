import { useEffect, useRef } from "preact/hooks";
import { Button, Checkbox, SearchBox, Segmented, Spacer, Toolbar } from "../../components/controls";
import { Legend } from "../../components/marks";
import { Empty, Failed, Loading } from "../../components/states";
import { useSize } from "../../components/useSize";
import { COPIES } from "../../copies";
import { formatCount, formatShare, formatTime, shorten } from "../../format";
import { useShortcuts } from "../../shortcuts";
import { criticalPath, run, selection, urlChoice, urlParam } from "../../state";
import { sumOverRanks } from "../operators/ranks";
import { partsOf } from "../operators/rows";
import type { ViewProps } from "../view";
import { byDevice, byEfficiency, byTime } from "./colorings";
import { CANVAS_SHORTCUTS, GraphCanvas } from "./GraphCanvas";
import type { Box, Picture } from "./picture";
import { Provenance } from "./Provenance";
import { usePicture } from "./usePicture";

const colorBy = urlChoice("color", ["time", "device", "efficiency"]);
const detail = urlChoice("detail", ["main", "timed", "all"]);
const search = urlParam("graphFind", "", "typing");

const COLORS = [
  { value: "time", label: "Time" },
  { value: "device", label: "Device" },
  { value: "efficiency", label: "Efficiency", title: "How close each box comes to its roof" },
] as const;
const COLORINGS = { time: byTime, device: byDevice, efficiency: byEfficiency };
const DETAILS = [
  { value: "main", label: "Main", title: "Fold away plumbing and operators that take little time" },
  { value: "timed", label: "Timed", title: "Every node that was timed" },
  { value: "all", label: "All", title: "Constants, variables and control edges too" },
] as const;
const SIDES = [
  { color: "host", label: "Host" },
  { color: "device", label: "Device" },
] as const;

export function GraphView({ info }: ViewProps) {
  return <RunGraph key={run.value} note={sumOverRanks(info)} />;
}

function RunGraph({ note }: { note?: string }) {
  const stage = useRef<HTMLDivElement>(null);
  const query = search.value.trim();
  const graph = usePicture(detail.value, query, useSize(stage));
  const { data: picture, error } = graph;
  const chosen = selection.value;
  const hasRoof = picture?.boxes.some(({ roof_share }) => roof_share !== null);
  const colors = COLORS.filter(({ value }) => hasRoof || value !== "efficiency");
  const color = colors.some(({ value }) => value === colorBy.value) ? colorBy.value : "time";
  const coloring = picture && COLORINGS[color](picture);
  useShortcuts("Graph", CANVAS_SHORTCUTS);

  const matches = picture?.matches ?? [];
  const position = chosen?.by === "node" ? matches.indexOf(chosen.key) : -1;
  /** An Enter that came before the search's answer. */
  const waiting = useRef<{ query: string; backwards: boolean } | undefined>(undefined);
  useEffect(() => {
    if (!graph.searching && waiting.current?.query === query) nextMatch(waiting.current.backwards);
    if (!graph.searching) waiting.current = undefined;
  });
  const nextMatch = (backwards: boolean) => {
    if (graph.searching) return void (waiting.current = { query, backwards });
    const next = backwards ? Math.max(position, 0) - 1 : (position + 1) % matches.length;
    const key = matches.at(next);
    if (key !== undefined) graph.goTo(key);
  };
  const isSelected = (box: Box) =>
    box.kind === "node"
      ? chosen?.by === "node" && (box.key === chosen.key || (!graph.loading && box.selected > 0))
      : box.by === "scope" && chosen?.by === "scope" && box.key === chosen.key;
  const emphasis = (box: Box) => {
    if (box.open) return undefined;
    const finding = query || criticalPath.value;
    if (finding ? box.found : box.selected) return "marked";
    return finding || (chosen && chosen.by !== "node" && picture?.focus) ? "faded" : undefined;
  };

  return (
    <>
      <Toolbar>
        <SearchBox
          label="Find a node or type"
          value={search.value}
          onChange={(value) => (search.value = value)}
          onEnter={nextMatch}
        />
        {query && picture && !graph.searching && (
          <span class="muted" role="status" title="Enter goes to the next, the slowest first">
            {position >= 0 && `${position + 1} of `}
            {formatCount(picture.boxes[0]?.found)} found
          </span>
        )}
        <Segmented
          label="Colour"
          value={color}
          options={colors}
          onChange={(value) => (colorBy.value = value)}
        />
        <Segmented
          label="Nodes"
          value={detail.value}
          options={DETAILS}
          onChange={(value) => (detail.value = value)}
        />
        <Checkbox
          label="Critical path"
          title="The nodes that the end waited for in any of the chosen steps, inferred from the order of events"
          value={criticalPath.value}
          onChange={(value) => (criticalPath.value = value)}
        />
        <Spacer />
        {note && <span class="muted">{note}</span>}
        <Button title="Open the groups that take the most time" onClick={graph.openHottest}>
          Open hottest
        </Button>
        <Button onClick={graph.closeAll}>Close all</Button>
      </Toolbar>
      <HotSpots picture={picture} onPick={graph.goTo} />
      <div ref={stage} class="pane">
        {error ? (
          <Failed error={error} />
        ) : !picture || !coloring ? (
          <Loading />
        ) : picture.boxes.length < 2 ? (
          <Empty title="No operators to draw">
            <p>This run holds no timed operators.</p>
          </Empty>
        ) : (
          <GraphCanvas
            label="Graph of operators"
            picture={picture}
            paint={(box) => ({ ...coloring.paint(box), split: true })}
            visit={graph.visit}
            onPick={graph.pick}
            onToggle={graph.toggle}
            {...{ isSelected, emphasis }}
          />
        )}
      </div>
      <footer class="graph-status">
        {coloring?.legend}
        <Legend items={[...SIDES, ...(picture ? copiesIn(picture) : [])]} />
        <Spacer />
        {picture && <Folded whole={picture.boxes[0]} />}
        {picture && <Provenance picture={picture} />}
      </footer>
    </>
  );
}

/** The kinds of copy that an edge or a box's bar shows. */
function copiesIn({ boxes, links }: Picture) {
  const parts = boxes.flatMap((box) => (box.open ? [] : partsOf(box, "copy_ns")));
  const shown = new Set([...links.map((it) => it.crossing), ...parts.map(([it, ns]) => ns && it)]);
  return [COPIES.h2d, COPIES.d2h, COPIES.other].filter(({ color }) => shown.has(color));
}

/** The slowest operators, wherever they are in the picture. */
function HotSpots({ picture, onPick }: { picture?: Picture; onPick: (key: string) => void }) {
  return (
    <div class="toolbar graph-hot-spots" role="group" aria-label="Hot spots">
      <span class="muted">Hot spots</span>
      {picture?.hot_spots.map(({ key, label, type, total_ns }) => (
        <button
          type="button"
          class="link"
          key={key}
          title={`${shorten(key, 200)}\n${type}, ${formatTime(total_ns)}`}
          onClick={() => onPick(key)}
        >
          <span class="graph-label">{shorten(label, 44)}</span>
          <span class="muted">{formatShare(total_ns / picture.total_ns)}</span>
        </button>
      ))}
    </div>
  );
}

function Folded({ whole }: { whole?: Box }) {
  if (!whole?.folded) return null;
  return (
    <button
      type="button"
      class="link"
      title="Small operators outside every group. Click to draw all timed nodes."
      onClick={() => (detail.value = "timed")}
    >
      {formatCount(whole.folded)} folded, {formatTime(whole.folded_ns)}
    </button>
  );
}
