/** What a report holds, as `opclock/query/export/report` wrote it into the page. */
import { signal } from "@preact/signals";
import type { Grouping } from "../state";

export interface StoredAnswer {
  route: string;
  params: Record<string, string>;
  answer: unknown;
}

/** `figures` and `pictures` are the numbers of parts. */
export interface Choice {
  step: number | null;
  rank: number | null;
  per_step: boolean;
  warm_up: boolean;
  figures: number;
  pictures: number;
}

export interface Comparison {
  base: string[];
  new: string[];
  query: { by: Grouping; depth: number | null; warm_up: boolean };
  gate: { verdict: "fail" | "pass" | "unclear"; message: string } | null;
  parts: { warm_up: boolean; graph: number; tables: Record<string, number | undefined> }[];
}

export interface Contents {
  run: string;
  version: string;
  step: number | null;
  rank: number | null;
  scope: string;
  left_out: string[];
  answers: StoredAnswer[];
  aliases: Record<string, string[]>;
  choices: Choice[];
  comparison: Comparison | null;
  nodes: number;
  timeline: number;
  layout_worker: number;
}

const packed = document.querySelectorAll('script[type="application/gzip"]');
const unpacked = new Map<number, Promise<unknown>>();

export function part<T>(number: number): Promise<T> {
  if (!unpacked.has(number)) {
    const text = atob(packed[number]!.textContent);
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(number, new Response(stream).json());
  }
  return unpacked.get(number) as Promise<T>;
}

export const contents = await part<Contents>(packed.length - 1);

/** Why the last click did less than it would with a server. */
export const remark = signal("");

export function lacking(what: string): Error {
  return new Error(`This report does not hold ${what}. Open the run with “opclock view” for that.`);
}
