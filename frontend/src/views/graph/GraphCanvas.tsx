/** Draws a picture, with pan, zoom and keyboard. What colours and marks mean is up to its user. */
import { useSignal, type Signal } from "@preact/signals";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Button } from "../../components/controls";
import { Loading } from "../../components/states";
import { Tooltip } from "../../components/Tooltip";
import { useSize } from "../../components/useSize";
import { isReserved } from "../../shortcuts";
import { BoxFacts, BoxShape, type Paint } from "./BoxShape";
import { Camera, roomOn } from "./camera";
import { Edges } from "./Edges";
import { centerOf, enclosing, nearestToward, type Point, type Rect, type Size } from "./geometry";
import { BOX_HEIGHT } from "./layout";
import type { Box, Link, Picture } from "./picture";
import { useGestures } from "./useGestures";
import { useLayout, type Drawing } from "./useLayout";
import "./graph.css";

interface Props {
  label: string;
  picture: Picture;
  paint: (box: Box) => Paint;
  isSelected: (box: Box) => boolean;
  /** "marked" outlines a box, and "faded" sets it back. */
  emphasis?: (box: Box) => "marked" | "faded" | undefined;
  /** Links to bring out, beside those of the selected node. */
  isLit?: (link: Link) => boolean;
  /** The view moves to `picture.focus` whenever this changes. */
  visit?: unknown;
  onPick: (box: Box) => void;
  onToggle: (box: Box) => void;
}

const ZOOM_STEP = 1.25;
const PAN_STEP = 80;
const [UP, LEFT, DOWN, RIGHT] = [
  { x: 0, y: -1 },
  { x: -1, y: 0 },
  { x: 0, y: 1 },
  { x: 1, y: 0 },
];
const ARROWS: Record<string, Point> = {
  ArrowUp: UP,
  ArrowLeft: LEFT,
  ArrowDown: DOWN,
  ArrowRight: RIGHT,
};
const PANS: Record<string, Point> = { w: UP, a: LEFT, s: DOWN, d: RIGHT };

export const CANVAS_SHORTCUTS = [
  { keys: ["Drag", "w", "a", "s", "d"], description: "Pan" },
  { keys: ["Wheel", "+", "-"], description: "Zoom" },
  { keys: ["f"], description: "Fit the whole graph" },
  { keys: Object.keys(ARROWS), description: "Move between boxes" },
  { keys: ["Enter"], description: "Select the box" },
  { keys: ["Space", "Double click"], description: "Open or close the group" },
];

export function GraphCanvas(props: Props) {
  const { paint, isSelected, emphasis, isLit, onPick, onToggle } = props;
  const element = useRef<HTMLDivElement>(null);
  const sheet = useRef<HTMLDivElement>(null);
  const camera = useMemo(() => new Camera(), []);
  camera.screen = useSize(element);
  const drawing = useLayout(props.picture, camera.screen);
  const [cursorId, setCursorId] = useState<string>();
  const hover = useSignal<Hover | undefined>(undefined);
  const prefix = useId();
  const boxes = drawing?.picture.boxes ?? [];
  const rects = drawing?.layout.rects ?? [];
  const cursor = boxes.findIndex((box) => box.id === cursorId);

  useGestures(element, camera);
  const visit = drawing?.picture === props.picture && props.visit;
  useFraming(camera, drawing, visit, cursorId);
  const visited = useRef<unknown>(undefined);
  useLayoutEffect(() => {
    if (!visit || visit === visited.current) return;
    visited.current = visit;
    setCursorId(props.picture.focus ?? undefined);
  }, [visit]);
  useLayoutEffect(
    () =>
      camera.view.subscribe(({ x, y, scale }) => {
        sheet.current!.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
        hover.value = undefined;
      }),
    [],
  );

  const boxAt = ({ target }: Event) =>
    boxes[Number((target as Element).closest("[data-box]")?.getAttribute("data-box") ?? -1)];
  const onToggleMark = ({ target }: Event) => (target as Element).matches(".graph-toggle");
  const act = (box: Box | undefined, toggles: boolean) => {
    if (!box) return;
    setCursorId(box.id);
    if (!toggles) onPick(box);
    else if (box.kind !== "node") onToggle(box);
  };
  const moveCursor = (direction: Point) => {
    const heads = rects.map((rect) => ({ ...rect, height: BOX_HEIGHT }));
    const start = boxes.findIndex((box) => box.id === drawing?.picture.focus);
    const next =
      cursor < 0
        ? Math.max(start, 1) - 1
        : nearestToward(centerOf(heads[cursor]!), direction, heads.slice(1).map(centerOf));
    if (next === undefined || !boxes[next + 1]) return;
    setCursorId(boxes[next + 1]!.id);
    camera.bringIn(heads[next + 1]!);
  };
  const fit = () => rects[0] && camera.fit(rects[0]);
  const onKeyDown = (event: KeyboardEvent) => {
    const { key } = event;
    const [arrow, pan] = [ARROWS[key], PANS[key]];
    if (isReserved(event)) return;
    if (arrow) moveCursor(arrow);
    else if (pan) camera.pan(-pan.x * PAN_STEP, -pan.y * PAN_STEP);
    else if (key === "+" || key === "=") camera.zoom(ZOOM_STEP);
    else if (key === "-") camera.zoom(1 / ZOOM_STEP);
    else if (key === "f") fit();
    else if (key === "Enter" || key === " ") act(boxes[cursor], key === " ");
    else return;
    event.preventDefault();
  };

  const levels: number[] = [];
  for (const { parent } of boxes) levels.push(parent === null ? 0 : levels[parent]! + 1);
  const touchesSelection = (link: Link) =>
    [boxes[link.source]!, boxes[link.target]!].some(isSelected);
  return (
    <div class="pane">
      <div
        ref={element}
        class="graph-canvas"
        role="tree"
        aria-label={props.label}
        aria-busy={drawing?.picture !== props.picture}
        aria-activedescendant={cursor > 0 ? `${prefix}-${cursor}` : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onClick={(event) => event.detail < 2 && act(boxAt(event), onToggleMark(event))}
        onDblClick={(event) => onToggleMark(event) || act(boxAt(event), true)}
        onPointerLeave={() => (hover.value = undefined)}
        onPointerMove={(event) => {
          const box = boxAt(event);
          const onFace = !box?.open || (event.target as Element).closest(".graph-title");
          const shows = box && onFace && !event.buttons;
          hover.value = shows ? { id: box.id, x: event.clientX, y: event.clientY } : undefined;
        }}
      >
        <div ref={sheet} class="graph-sheet">
          {boxes.map(
            (box, index) =>
              index > 0 && (
                <BoxShape
                  key={box.id}
                  id={`${prefix}-${index}`}
                  {...{ box, index, rect: rects[index]!, level: levels[index]! }}
                  paint={paint(box)}
                  selected={isSelected(box)}
                  states={[emphasis?.(box) ?? "", index === cursor ? "cursor" : ""]}
                />
              ),
          )}
          {drawing && (
            <Edges drawing={drawing} lit={(link) => touchesSelection(link) || !!isLit?.(link)} />
          )}
        </div>
      </div>
      {!drawing && <Loading title="Laying the graph out…" />}
      <div class="graph-zoom">
        <Button label="Zoom in" onClick={() => camera.zoom(ZOOM_STEP)}>
          +
        </Button>
        <Button label="Zoom out" onClick={() => camera.zoom(1 / ZOOM_STEP)}>
          −
        </Button>
        <Button title="Fit the whole graph" onClick={fit}>
          Fit
        </Button>
      </div>
      {drawing && <HoverFacts hover={hover} picture={drawing.picture} />}
    </div>
  );
}

type Hover = Point & { id: string };

/** A component of its own, so that moving the pointer redraws nothing else. */
function HoverFacts({ hover, picture }: { hover: Signal<Hover | undefined>; picture: Picture }) {
  const at = hover.value;
  const box = at && picture.boxes.find(({ id }) => id === at.id);
  if (!box) return null;
  return (
    <Tooltip x={at.x} y={at.y}>
      <BoxFacts box={box} whole={picture.total_ns} />
    </Tooltip>
  );
}

/** Opens on the selection or the hottest boxes, and holds the box in hand still when others move. */
function useFraming(camera: Camera, drawing: Drawing | undefined, visit: unknown, held?: string) {
  const last = useRef<{ drawing: Drawing; visit: unknown; width: number } | undefined>(undefined);
  const { width } = camera.screen;
  useLayoutEffect(() => {
    if (!drawing || !width) return;
    const rectOf = ({ picture, layout }: Drawing, id?: string | null) =>
      layout.rects[picture.boxes.findIndex((box) => box.id === id)];
    const before = last.current;
    const whole = drawing.layout.rects[0]!;
    const focus = rectOf(drawing, drawing.picture.focus);
    const lookAround = () => camera.lookAt(focus ?? hotArea(drawing, roomOn(camera.screen)), whole);
    if (!before || (focus && visit && visit !== before.visit)) lookAround();
    else if (drawing.layout !== before.drawing.layout) {
      const [from, to] = [rectOf(before.drawing, held), rectOf(drawing, held)];
      if (from && to) {
        camera.follow(from, to);
        camera.bringIn(to);
      } else lookAround();
    } else if (focus && width < before.width) camera.bringIn(focus);
    last.current = { drawing, visit: visit || before?.visit, width };
  }, [drawing, visit, width]);
}

/** The slowest operator's box if it is drawn, and as many of the hottest as fit in with it. */
function hotArea({ picture, layout }: Drawing, room: Size): Rect {
  const isSlowest = (box: Box) => Number(box.key === picture.hot_spots[0]?.key);
  const [first, ...others] = picture.boxes
    .flatMap((box, index) => (box.open ? [] : { box, rect: layout.rects[index]! }))
    .sort(
      (a, b) =>
        isSlowest(b.box) - isSlowest(a.box) || (b.box.total_ns ?? 0) - (a.box.total_ns ?? 0),
    );
  return others.reduce((area, { rect }) => {
    const wider = enclosing(area, rect);
    return wider.width <= room.width && wider.height <= room.height ? wider : area;
  }, first?.rect ?? layout.rects[0]!);
}
