/** The changes that are being tried. They live in the URL, one to a line. */
import { batch } from "@preact/signals";
import type { Answer } from "../../answers";
import { tab, urlParam } from "../../state";

export type WhatIf = Answer<"whatif">;

export interface Scaled {
  what: string;
  factor: number;
}

const scale = urlParam("scale", "");
const change = urlParam("change", "", "push");

const linesOf = (text: string) => text.split("\n").filter(Boolean);

export const scaleParams = () => linesOf(scale.value);
export const namedChanges = () => linesOf(change.value);

export function scaledWork(): Scaled[] {
  return scaleParams().map((line) => {
    const split = line.lastIndexOf("=");
    return { what: line.slice(0, split), factor: Number(line.slice(split + 1)) };
  });
}

/** Adds the work, or changes its factor. `null` takes it out. */
export function setFactor(what: string, factor: number | null): void {
  const before = scaledWork();
  const all = before.some((one) => one.what === what) ? before : [...before, { what, factor }];
  scale.value = all
    .map((one) => (one.what === what ? { what, factor } : one))
    .filter((one) => one.factor !== null)
    .map((one) => `${one.what}=${one.factor}`)
    .join("\n");
}

export function setNamed(name: string, chosen: boolean): void {
  const others = namedChanges().filter((other) => other !== name);
  change.value = (chosen ? [...others, name] : others).join("\n");
}

export function setScenario(scales: readonly string[], named: readonly string[]): void {
  batch(() => {
    scale.value = scales.join("\n");
    change.value = named.join("\n");
  });
}

/** Opens the view with this work twice as fast, unless it has a factor already. */
export function tryFaster(what: string): void {
  batch(() => {
    if (!scaledWork().some((one) => one.what === what)) setFactor(what, 0.5);
    tab.value = "whatif";
  });
}

const TITLES: Record<string, string> = {
  kernels: "All kernels",
  host: "The host's operators and Python",
  python: "Python, and other time between operators",
  launch: "Launching",
  input: "Input",
  communication: "Communication",
  h2d: "Copies to device",
  d2h: "Copies to host",
  "cuda-graph": "Launch as a CUDA graph",
  prefetch: "Prefetch the input",
  "hide-copies": "Hide copies behind compute",
  "no-straggler": "Remove the straggler",
  "no-sync": "Remove the waits in mid-step",
  roof: "Bring operators to their roof",
};

export function titleOf(what: string): string {
  return Object.hasOwn(TITLES, what) ? TITLES[what]! : what.replace(/^(type|node):/, "");
}
