import { COPIES } from "../copies";
import type { ColorName } from "../theme";

const KINDS: Record<string, [label: string, color: ColorName]> = {
  step: ["Step", "idle"],
  container: ["Function or annotation", "idle"],
  scope: ["Layer", "idle"],
  input: ["Waiting for input", "input"],
  operator: ["Host operator", "host"],
  launch: ["Launch", "launch"],
  wait: ["Waiting", "waiting"],
  runtime: ["Runtime call", "idle"],
  bookkeeping: ["Bookkeeping", "idle"],
  frame: ["Python frame", "idle"],
  execution: ["Execution of a compiled program", "device"],
  kernel: ["Kernel", "device"],
  collective: ["Communication", "communication"],
  stall: ["Stall", "waiting"],
  inner_cpu: ["CPU work in a compiled program", "host"],
  h2d: [COPIES.h2d.label, "h2d"],
  d2h: [COPIES.d2h.label, "d2h"],
  d2d: [COPIES.d2d.label, "otherCopy"],
  other_copy: [COPIES.other.label, "otherCopy"],
  device_note: ["Device annotation", "idle"],
};

export function describeKind(kind: string): { label: string; color: ColorName } {
  const [label, color] = KINDS[kind] ?? [kind, "idle"];
  return { label, color };
}
