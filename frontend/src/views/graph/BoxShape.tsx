/** One node or group, and what hovering over it tells. */
import { Estimate } from "../../components/marks";
import { TimeBar } from "../../components/TimeBar";
import { COPIES } from "../../copies";
import {
  countDevices,
  formatBytes,
  formatCount,
  formatShare,
  formatTime,
  plural,
  shorten,
} from "../../format";
import { partsOf } from "../operators/rows";
import type { Rect } from "./geometry";
import type { Box, Tensor } from "./picture";

/** How a colouring draws a box that is not open. */
export interface Paint {
  /** Any CSS background. */
  fill: string;
  text?: string;
  /** Shown in place of the time. */
  value?: string;
  /** Adds a bar of the parts of its time. */
  split?: boolean;
}

const [NARROWEST, WIDEST] = [150, 270];
const [TITLE_LETTER, DETAIL_LETTER] = [6.7, 5.8];
const [AROUND_TITLE, AROUND_DETAIL, TOGGLE] = [84, 26, 18];

/** From the lengths of its texts, but not its time, so that choosing a step moves nothing. */
export function widthOf(box: Box): number {
  const detail =
    (kindOf(box).length + countDevices(box.device).length + 2) * DETAIL_LETTER + AROUND_DETAIL;
  const title = box.label.length * TITLE_LETTER + AROUND_TITLE + (box.kind === "node" ? 0 : TOGGLE);
  return Math.round(Math.min(Math.max(title, detail, NARROWEST), WIDEST) + (box.open ? 40 : 0));
}

/** Whether a bar of its time would say more than the stripe at its side. */
function isSplit({ host_self_ns, device_busy_ns, copy_ns }: Box): boolean {
  return Boolean(copy_ns) || Boolean(host_self_ns && device_busy_ns);
}

function kindOf(box: Box): string {
  if (box.kind === "node") return box.type;
  if (!box.timed) return "not timed";
  return `${box.type && `${box.type}, `}${plural(box.timed, "operator")}`;
}

interface Props {
  box: Box;
  rect: Rect;
  id: string;
  index: number;
  level: number;
  paint: Paint;
  selected: boolean;
  /** Further classes: "marked", "faded", "cursor" and so on. */
  states: string[];
}

export function BoxShape({ box, rect, id, index, level, paint, selected, states }: Props) {
  const isGroup = box.kind !== "node";
  const place = { left: `${rect.x}px`, top: `${rect.y}px` };
  const size = { width: `${rect.width}px`, height: `${rect.height}px` };
  const letters = (rect.width - AROUND_TITLE - (isGroup ? TOGGLE : 0)) / TITLE_LETTER;
  const time = box.total_ns === null ? "" : formatTime(box.total_ns);
  const share = `${box.device_share * 100}%`;
  const sides = `linear-gradient(var(--device) ${share}, var(--host) ${share})`;
  return (
    <div
      id={id}
      role="treeitem"
      aria-level={level}
      aria-selected={selected}
      aria-expanded={isGroup ? box.open : undefined}
      data-box={index}
      data-key={isGroup ? undefined : box.key}
      data-group={isGroup ? box.label : undefined}
      class={["graph-box", `graph-${box.kind}`, box.open ? "open" : "closed", ...states].join(" ")}
      style={{ ...place, ...size, ...(!box.open && { background: paint.fill, color: paint.text }) }}
    >
      {!box.open && (
        <span
          class="graph-side"
          style={{ background: box.timed && !box.device ? "var(--waiting)" : sides }}
        />
      )}
      <div class="graph-title">
        {isGroup && (
          <span class="graph-toggle" aria-hidden="true">
            {box.open ? "−" : "+"}
          </span>
        )}
        <span class="graph-label">{shorten(box.label, Math.ceil(letters))}</span>
        <span class="graph-time">
          {box.estimated && "~"}
          {paint.value ?? time}
        </span>
      </div>
      {!box.open && (
        <div class="graph-detail">
          <span class="graph-label">{kindOf(box)}</span>
          <span>{countDevices(box.device)}</span>
        </div>
      )}
      {!box.open && paint.split && isSplit(box) && (
        <TimeBar parts={partsOf(box)} whole={box.total_ns!} />
      )}
      {box.open && box.folded > 0 && (
        <div class="graph-footer">
          {formatCount(box.folded)} folded, {formatTime(box.folded_ns)}
        </div>
      )}
    </div>
  );
}

export function BoxFacts({ box, whole }: { box: Box; whole: number }) {
  const share = formatShare(whole ? (box.total_ns ?? 0) / whole : null);
  const time = (value: number | null) => value !== null && formatTime(value);
  const facts: [string, string | false][] = [
    [box.kind === "node" ? "Type" : "Holds", shorten(kindOf(box), 160)],
    ["Fused", box.fused.join(", ")],
    ["Placement", box.device],
    ["Total", box.total_ns === null ? "not timed" : `${formatTime(box.total_ns)} (${share})`],
    ["Host self", time(box.host_self_ns)],
    ["Device busy", time(box.device_busy_ns)],
    ...partsOf(box, "copy_ns").map(([color, ns]): [string, string | false] => [
      COPIES[color === "h2d" || color === "d2h" ? color : "other"].label,
      Boolean(ns) && time(ns),
    ]),
    ["Calls", box.calls > 0 && formatCount(box.calls)],
    ["Outputs", box.outputs.map(describe).filter(Boolean).join("; ")],
  ];
  return (
    <>
      <strong>{shorten(box.by === "node" && box.key ? box.key : box.label, 160)}</strong>
      <dl class="graph-facts">
        {facts.map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  {name === "Total" && box.estimated && <Estimate />}
                  {value}
                </dd>
              </div>
            ),
        )}
      </dl>
    </>
  );
}

function describe({ dtype, shape, bytes }: Tensor): string {
  const sizes = shape && `[${shape.map((size) => (size < 0 ? "?" : size)).join(",")}]`;
  return `${dtype}${sizes ?? ""}${bytes === null ? "" : `, ${formatBytes(bytes)}`}`;
}
