/** The timeline's routes and their answers. Times are nanoseconds from the run's origin. */
import type { Answer } from "../../answers";
import { request, type Params } from "../../api";

export type Span = Answer<"timeline_outline">["captures"][number];

export type Lane = Outline["lanes"][number];

export type Step = Outline["steps"][number];

export type Outline = Answer<"timeline_outline"> & {
  /** What was recorded, but is not in this report. */
  left_out?: Span[];
};

/** The bits of a bar's or a cell's style. */
export const KIND = 31;
export const ESTIMATED = 32;
export const HIGHLIGHTED = 64;
export const MERGED = 128;

/** The most rows × pixels that the server puts in one window. */
export const MAX_CELLS = 170_000;

/** The three styles and levels are bytes in Base64. */
export type WindowRow = WindowAnswer["rows"][number];

export type WindowAnswer = Answer<"timeline_window">;

export type Placed = Linked["links"][number]["source"];

export type Described = NonNullable<Found["event"]>;

export type Found = Answer<"timeline_probe">;

export type Linked = Answer<"timeline_links">;

export type Located = Answer<"timeline_locate">;

/** A set of events: a row of the operator table, the matches of a `text`, or some `kind`. */
export interface Highlight {
  by: string;
  key: string;
}

type Question = "opening" | "window" | "probe" | "links" | "walk" | "locate";

export function ask<Q extends Question>(question: Q, params: Params) {
  return request(`timeline_${question}` as const, params);
}
