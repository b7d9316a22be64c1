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
  execution: ["Execution of a compiled program", "device"],
  kernel: ["Kernel", "device"],
  collective: ["Communication", "communication"],
  stall: ["Stall", "waiting"],
  inner_cpu: ["CPU work in a compiled program", "host"],
  h2d: ["Host to device", "h2d"],
  d2h: ["Device to host", "d2h"],
  d2d: ["Device to device", "otherCopy"],
  other_copy: ["Other copy", "otherCopy"],
  device_note: ["Device annotation", "idle"],
};

export function describeKind(kind: string): { label: string; color: ColorName } {
  const [label, color] = KINDS[kind] ?? [kind, "idle"];
  return { label, color };
}
