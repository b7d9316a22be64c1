/** The events that a report's timeline holds. */
import type { ReportParts } from "../answers";
import type { EventFacts } from "../details/types";
import { holdsWords, searchWords } from "../search";
import type { Grouping } from "../state";
import type { Described, Highlight } from "../views/timeline/server";
import { contents, part } from "./contents";
import { covers } from "./question";

export type HeldEvent = EventFacts &
  Record<`by_${Grouping}`, string | null> & {
    event: number;
    row: number;
    style: number;
    key: string;
    type: string;
    critical: boolean;
    parent: number;
    /** With `target`, the arrow that leads to it or to its execution. */
    source: number;
    target: number;
  };

type Stored = ReportParts["Timeline"];

export interface Events extends Pick<Stored, "outlines" | "openings"> {
  byNumber: Map<number, HeldEvent>;
  /** Each in order of time. */
  byRow: Map<number, HeldEvent[]>;
  inOrder: HeldEvent[];
}

let held: Promise<Events> | undefined;

export function events(): Promise<Events> {
  return (held ??= part<Stored>(contents.timeline).then(unpack));
}

function unpack({ outlines, openings, columns, rising }: Stored): Events {
  const [coded, summed] = [Object.entries(columns), Object.entries(rising)];
  const all: HeldEvent[] = [];
  const byRow: Events["byRow"] = new Map();
  let before = Object.fromEntries<unknown>([...coded, ...summed].map(([name]) => [name, 0]));
  for (const at of rising.event!.keys()) {
    const fields = { ...before };
    for (const [name, { values, codes }] of coded) fields[name] = values[codes[at]!];
    for (const [name, steps] of summed) fields[name] = (before[name] as number) + steps[at]!;
    before = fields;
    const event = fields as unknown as HeldEvent;
    if (!byRow.has(event.row)) byRow.set(event.row, []);
    byRow.get(event.row)!.push(event);
    all.push(event);
  }
  const byNumber = new Map(all.map((it) => [it.event, it]));
  const inOrder = all.sort((a, b) => a.start_ns - b.start_ns);
  return { outlines, openings, byNumber, byRow, inOrder };
}

export async function eventFacts(number: number): Promise<EventFacts | null> {
  return (await events()).byNumber.get(number) ?? null;
}

export const endOf = (event: HeldEvent) => event.start_ns + event.duration_ns;

export function described(held: HeldEvent | undefined): Described | null {
  if (!held) return null;
  const { event, row, name, kind, key, type, step, estimated_start, estimated_duration } = held;
  return {
    ...{ event, row, name, kind, key, type, step, estimated_start, estimated_duration },
    ...{ start: held.start_ns, end: endOf(held), size: held.bytes },
  };
}

export function highlighter({ by, key }: Highlight): (event: HeldEvent) => boolean {
  if (by === "critical") return (it) => it.critical;
  if (by === "kind") return (it) => key.split(",").includes(it.kind) || it.by_kind === key;
  if (by !== "text") return (it) => covers(by, key, it[`by_${by as Grouping}`]);
  const words = searchWords(key);
  return (event) => holdsWords(words, [event.name, event.short_name, event.key, event.type]);
}
