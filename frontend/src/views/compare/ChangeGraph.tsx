/** The new run's graph, coloured by how each box changed. */
import { useRef } from "preact/hooks";
import { useQuery } from "../../api";
import { Spacer } from "../../components/controls";
import { Empty, Failed, Loading } from "../../components/states";
import { useSize } from "../../components/useSize";
import { shorten } from "../../format";
import { useShortcuts } from "../../shortcuts";
import { selection } from "../../state";
import { mix, palette, textOn } from "../../theme";
import type { Paint } from "../graph/BoxShape";
import { CANVAS_SHORTCUTS, GraphCanvas } from "../graph/GraphCanvas";
import type { Box } from "../graph/picture";
import { usePicture } from "../graph/usePicture";
import { Amount, signedTime } from "./marks";
import type { ChangeRow } from "./server";
import { sides } from "./settings";

const DETAIL = "main";
const LARGEST_LINKED = 5;
/** How strong the colour of the largest change is, if it is significant and if it is not. */
const [STRONG, PALE] = [0.9, 0.3];

export function ChangeGraph({ largest }: { largest: ChangeRow[] }) {
  const stage = useRef<HTMLDivElement>(null);
  const graph = usePicture(DETAIL, "", useSize(stage));
  const picture = graph.data;
  const chosen = selection.value;
  const changes = useQuery(
    "compare_graph",
    picture
      ? {
          ...sides(),
          detail: DETAIL,
          open: picture.boxes.flatMap((box) => (box.open ? box.id : [])),
          by: chosen?.by,
          key: chosen?.key,
        }
      : null,
  );
  useShortcuts("Graph", CANVAS_SHORTCUTS);

  const changeOf = (box: Box) => changes.data?.boxes[box.id];
  const closed = picture?.boxes.filter((box) => !box.open) ?? [];
  const most = Math.max(...closed.map((box) => Math.abs(changeOf(box)?.change_ns ?? 0)), 1);
  const paint = (box: Box): Paint => {
    const change = changeOf(box);
    if (!change) return { fill: "var(--background)", text: "var(--muted)", value: "" };
    const { background, error, link } = palette.value;
    const size = Math.sqrt(Math.min(Math.abs(change.change_ns) / most, 1));
    const strength = change.significant ? PALE + (STRONG - PALE) * size : PALE * size;
    const fill = mix(background, change.change_ns > 0 ? error : link, strength);
    const value = `${signedTime(change.change_ns)}${change.significant ? "*" : ""}`;
    return { fill, text: textOn(fill), value };
  };
  const error = graph.error ?? changes.error;
  return (
    <>
      <div class="toolbar graph-hot-spots" role="group" aria-label="Largest changes">
        <span class="muted">Largest changes</span>
        {largest
          .filter((row) => row.key !== null && row.change_ns)
          .slice(0, LARGEST_LINKED)
          .map((row) => (
            <button type="button" class="link" key={row.key} onClick={() => graph.goTo(row.key!)}>
              <span class="graph-label">{shorten(row.short_name ?? row.key!, 44)}</span>
              <Amount change={row} />
            </button>
          ))}
      </div>
      <div ref={stage} class="pane">
        {error ? (
          <Failed error={error} />
        ) : !picture ? (
          <Loading />
        ) : picture.boxes.length < 2 ? (
          <Empty title="No operators to draw" />
        ) : (
          <GraphCanvas
            label="Graph of changes"
            {...{ picture, paint }}
            isSelected={(box) => box.by === chosen?.by && box.key === chosen.key}
            visit={graph.visit}
            onPick={graph.pick}
            onToggle={graph.toggle}
          />
        )}
      </div>
      <footer class="graph-status">
        <span class="change change-faster">- Faster</span>
        <span class="change change-slower">+ Slower</span>
        <span class="muted">* Is or holds a significant change. Pale: within the noise.</span>
        <Spacer />
        <span class="muted">A removed operator counts under the layer that held it.</span>
      </footer>
    </>
  );
}
