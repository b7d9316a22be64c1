/** What a report holds, as `opclock/export/report` wrote it into the page. */
import { signal } from "@preact/signals";
import type { ReportParts } from "../answers";

export type StoredAnswer = Contents["answers"][number];

/** `figures` and `pictures` are the numbers of parts. */
export type Choice = Contents["choices"][number];

export type Comparison = NonNullable<Contents["comparison"]>;

export type Contents = ReportParts["Contents"];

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
