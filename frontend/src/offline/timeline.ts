/** The timeline's routes, over the events that the report holds. */
import type { Found, Linked, Located, Outline, WindowAnswer } from "../views/timeline/server";
import { firstIndex } from "../views/timeline/time";
import { lacking, remark } from "./contents";
import { described, endOf, events, highlighter, type Events, type HeldEvent } from "./events";
import type { Question } from "./question";
import { drawWindow, touching } from "./window";

const MOST_LINKS = 200;

function outline({ outlines }: Events, question: Question): Outline {
  const rank = question.number("rank");
  const found = outlines.find((it) => it.rank === rank);
  if (!found) throw lacking(`the timeline of rank ${rank}`);
  return { ...found.outline, left_out: found.left_out };
}

function opening({ openings }: Events, question: Question) {
  const [step, rank] = [question.number("step"), question.number("rank")];
  const of = (number: number | null) =>
    openings.find((it) => it.step === number && it.rank === rank)?.span;
  if (step !== null && !of(step)) remark.value = lacking(`the timeline of step ${step}`).message;
  return { span: of(step) ?? of(null) ?? null };
}

function highlightOf(question: Question): (event: HeldEvent) => boolean {
  const [by, rank] = [question.text("by"), question.number("rank")];
  const isLit = by === null ? () => false : highlighter({ by, key: question.text("key") ?? "" });
  return (event) => (rank === null || event.rank === rank) && isLit(event);
}

function window({ byRow }: Events, question: Question): WindowAnswer {
  const rows = question.list("rows").map((row) => byRow.get(Number(row)) ?? []);
  const [start, pixelNs, count] = ["start", "pixel_ns", "pixels"].map((it) => question.number(it));
  return drawWindow(
    rows,
    { start: start!, pixelNs: pixelNs!, count: count! },
    highlightOf(question),
  );
}

function probe({ byRow }: Events, question: Question): Found {
  const start = question.number("start")!;
  const end = Math.max(question.number("end")!, start + 1);
  const found = touching(byRow.get(question.number("row")!) ?? [], start, end);
  const [longest] = found.toSorted((a, b) => b.duration_ns - a.duration_ns);
  return { event: described(longest), count: found.length };
}

function links({ byNumber, inOrder }: Events, question: Question): Linked {
  const event = byNumber.get(question.number("event")!);
  const launched = event !== undefined && event.target >= 0;
  const isMark = event?.kind === "step" || event?.kind === "container";
  const leavesEvent = ({ source }: HeldEvent) => {
    let at = byNumber.get(source);
    while (at && at !== event && !isMark) at = byNumber.get(at.parent);
    return at !== undefined && at === event;
  };
  const arrows = launched ? [event] : inOrder.filter(leavesEvent);
  const all = [...new Map(arrows.map((it) => [it.target, it.source]))].flatMap((ends) => {
    const [target, source] = ends.map((number) => described(byNumber.get(number)));
    return source && target ? { source, target } : [];
  });
  const listed = all.slice(0, MOST_LINKS);
  return { event: described(event), links: listed, link_count: all.length, launched };
}

function walk(held: Events, question: Question): Found {
  const event = held.byNumber.get(question.number("event")!);
  const direction = question.text("direction");
  const found = event && direction ? neighbor(held, event, direction) : event;
  return { event: described(found), count: found ? 1 : 0 };
}

function neighbor({ byRow }: Events, event: HeldEvent, direction: string): HeldEvent | undefined {
  const move = direction === "right" || direction === "down" ? 1 : -1;
  if (direction === "left" || direction === "right") {
    const row = byRow.get(event.row)!;
    return row[row.indexOf(event) + move];
  }
  // A row is empty if its events are all in steps that were left out.
  const rows = [...byRow.values()];
  const row = rows[rows.indexOf(byRow.get(event.row)!) + move] ?? [];
  const time = event.start_ns;
  const after = firstIndex(row.length, (at) => row[at]!.start_ns >= time);
  const distance = (it: HeldEvent) => Math.max(it.start_ns - time, time + 1 - endOf(it));
  return row.slice(Math.max(after - 1, 0), after + 1).sort((a, b) => distance(a) - distance(b))[0];
}

function locate({ inOrder }: Events, question: Question): Located {
  const [isLit, step] = [highlightOf(question), question.number("step")];
  const found = inOrder.filter((event) => (step === null || event.step === step) && isLit(event));
  const move = { next: 1, previous: -1 }[question.text("move") ?? ""] ?? 0;
  const [event, time] = [question.number("event"), question.number("time") ?? 0];
  const current = found.findIndex((it) => it.event === event);
  const byTime = firstIndex(found.length, (at) => found[at]!.start_ns >= time) + Math.min(move, 0);
  const position = ((current < 0 ? byTime : current + move) + found.length) % found.length || 0;
  return { event: described(found[position]), position, count: found.length, hidden: 0 };
}

export const TIMELINE_ROUTES = Object.fromEntries(
  Object.entries({ outline, opening, window, probe, links, walk, locate }).map(([name, route]) => [
    `timeline_${name}`,
    async (question: Question) => route(await events(), question),
  ]),
);
