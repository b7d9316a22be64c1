/** The short names of the run's kernels that are rows of their own, as in the kernel table. */
import { signal } from "@preact/signals";

export const shortKeys = signal<ReadonlyMap<string, string>>(new Map());

export function shownName(key: string): string {
  return shortKeys.value.get(key) ?? key;
}
