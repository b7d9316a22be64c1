/** The timeline's routes and their answers. Times are nanoseconds from the run's origin. */
import { request, type Params } from "../../api";

export interface Span {
  start: number;
  end: number;
}

export interface Lane {
  name: string;
  device: string;
  rank: number;
  section: "host" | "device" | "other_threads" | "prefetching";
  first_row: number;
  rows: number;
  kinds: string[];
}

export interface Step extends Span {
  number: number;
  rank: number;
  count?: number;
  inferred?: boolean;
}

export interface Outline {
  lanes: Lane[];
  steps: Step[];
  captures: Span[];
  /** What was recorded, but is not in this report. */
  left_out?: Span[];
  kinds: string[];
  estimates: boolean;
  has_bookkeeping: boolean;
  report_only: boolean;
}

/** The bits of a bar's or a cell's style. */
export const KIND = 31;
export const ESTIMATED = 32;
export const HIGHLIGHTED = 64;
export const MERGED = 128;

/** The most rows × pixels that the server puts in one window. */
export const MAX_CELLS = 170_000;

/** The three styles and levels are bytes in Base64. */
export interface WindowRow {
  start: number[];
  duration: number[];
  style: string;
  label: number[];
  first_cell: number;
  cell_style: string;
  cell_level: string;
}

export interface WindowAnswer {
  rows: WindowRow[];
  labels: string[];
}

export interface Placed extends Span {
  event: number;
  /** `null`: it is hidden. */
  row: number | null;
}

export interface Described extends Placed {
  name: string;
  kind: string;
  key: string;
  type: string;
  step: number | null;
  size: number | null;
  estimated_start: boolean;
  estimated_duration: boolean;
}

export interface Found {
  event: Described | null;
  count: number;
}

export interface Linked {
  event: Described | null;
  links: { source: Placed; target: Placed }[];
  link_count: number;
  /** Whether the event is at the far end of its arrow. */
  launched: boolean;
}

export interface Located extends Found {
  position: number;
  hidden: number;
}

/** A set of events: a row of the operator table, the matches of a `text`, or some `kind`. */
export interface Highlight {
  by: string;
  key: string;
}

interface Answers {
  opening: { span: Span | null };
  window: WindowAnswer;
  probe: Found;
  links: Linked;
  walk: Found;
  locate: Located;
}

export function ask<R extends keyof Answers>(route: R, params: Params): Promise<Answers[R]> {
  return request(`timeline_${route}`, params);
}
