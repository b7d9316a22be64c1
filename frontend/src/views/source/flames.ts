/** Lays the tree of calls out as a flame graph. */
import type { Answer } from "../../answers";

export type Flame = Answer<"source">["flames"][number];
export type Measure = "host_ns" | "device_ns";

/** `left` and `width` are shares of the graph's width. */
export interface Bar {
  index: number;
  flame: Flame;
  depth: number;
  left: number;
  width: number;
}

const ROOT = -1;

/** Callees lie beneath their caller, the longest first. The flame in `focus` fills the width. */
export function layOut(flames: Flame[], measure: Measure, focus = ROOT): Bar[] {
  const callees = new Map<number, number[]>();
  flames.forEach(({ caller }, index) => {
    if (!callees.has(caller)) callees.set(caller, []);
    callees.get(caller)!.push(index);
  });
  const timeOf = (index: number) => flames[index]![measure];
  const bars: Bar[] = [];
  for (let index = focus; index !== ROOT; index = flames[index]!.caller)
    bars.unshift({ index, flame: flames[index]!, depth: 0, left: 0, width: 1 });
  bars.forEach((bar, depth) => (bar.depth = depth));

  const waiting = [bars.at(-1) ?? { index: ROOT, depth: -1, left: 0, width: 1 }];
  for (const caller of waiting) {
    const beneath = (callees.get(caller.index) ?? []).filter((index) => timeOf(index) > 0);
    const sum = beneath.reduce((time, index) => time + timeOf(index), 0);
    // Compiled code may outlast the call that started it, and is then squeezed to fit.
    const whole = Math.max(sum, caller.index === ROOT ? 0 : timeOf(caller.index));
    let left = caller.left;
    for (const index of beneath.sort((a, b) => timeOf(b) - timeOf(a))) {
      const width = (caller.width * timeOf(index)) / whole;
      const bar = { index, flame: flames[index]!, depth: caller.depth + 1, left, width };
      bars.push(bar);
      waiting.push(bar);
      left += width;
    }
  }
  return bars;
}

/** `forward · modeling_vit.py:252`, since a narrow bar shows only the start of its label. */
export function labelOf(frame: string): string {
  const [, file, line, name] =
    /^(?:.*[/\\])?(.+?)(?:\((?=\d+\): )|:)(\d+)(?:\): | )(.+)$/.exec(frame) ?? [];
  return name ? `${name} · ${file}:${line}` : frame.replace(/^[^<(]*[/\\]/, "");
}
