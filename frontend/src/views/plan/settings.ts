/** What the user has told the planner. All of it is kept in the URL. */
import { batch } from "@preact/signals";
import type { Params } from "../../api";
import { run, urlParam } from "../../state";
import type { Side } from "./types";

/** By the name of the route's parameter. Empty: measured, or else assumed. */
export const FIELDS = {
  speedup: urlParam("planSpeedup", "", "push"),
  bandwidth: urlParam("planBandwidth", "", "push"),
  latency: urlParam("planLatency", "", "push"),
  call_cost: urlParam("planCallCost", "", "push"),
  supported: urlParam("planSupported", "", "push"),
  unsupported: urlParam("planUnsupported", "", "push"),
  other: urlParam("planOther", "", "push"),
};

/** The run that the pins belong to, then one a line, as `side:name`. */
const pinned = urlParam("planPins", "", "push");

export interface Pin {
  side: Side;
  name: string;
}

export function pins(): Pin[] {
  const [owner, ...lines] = pinned.value.split("\n");
  return (owner === run.value ? lines : []).map((line) => ({
    side: line.startsWith("host:") ? "host" : "device",
    name: line.slice(line.indexOf(":") + 1),
  }));
}

/** Replaces any pins inside it. With no side, the plan decides. */
export function pin(name: string, side?: Side): void {
  const kept = pins().filter((it) => it.name !== name && !(side && it.name.startsWith(`${name}/`)));
  const lines = [...kept, ...(side ? [{ side, name }] : [])].map((it) => `${it.side}:${it.name}`);
  pinned.value = lines.length ? [run.value, ...lines].join("\n") : "";
}

export function isChanged(): boolean {
  return pins().length > 0 || Object.values(FIELDS).some((field) => field.value);
}

export function reset(): void {
  batch(() => {
    for (const field of [pinned, ...Object.values(FIELDS)]) field.value = "";
  });
}

export function planParams(): Params {
  const on = (side: Side) => pins().flatMap((it) => (it.side === side ? it.name : []));
  return {
    ...Object.fromEntries(Object.entries(FIELDS).map(([name, it]) => [name, it.value || null])),
    on_host: on("host"),
    on_device: on("device"),
  };
}
