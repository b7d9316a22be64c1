import { expect, test } from "vitest";
import { labelOf, layOut, type Flame } from "./flames";

const flame = (name: string, caller: number, host_ns: number) =>
  ({ name, caller, host_ns, device_ns: 0 }) as Flame;
const FLAMES = [flame("main", -1, 100), flame("a", 0, 25), flame("b", 0, 50), flame("c", 1, 5)];
const placed = (focus?: number) =>
  layOut(FLAMES, "host_ns", focus).map((bar) => [bar.flame.name, bar.depth, bar.left, bar.width]);

test("callees lie beneath their caller, the longest first", () => {
  expect(placed()).toEqual([
    ["main", 0, 0, 1],
    ["b", 1, 0, 0.5],
    ["a", 1, 0.5, 0.25],
    ["c", 2, 0.5, 0.05],
  ]);
});

test("the flame in focus fills the width", () => {
  expect(placed(1)).toEqual([
    ["main", 0, 0, 1],
    ["a", 1, 0, 1],
    ["c", 2, 0, 0.2],
  ]);
});

test("a label begins with the function", () => {
  expect(labelOf("models/vit.py(252): forward")).toBe("forward · vit.py:252");
  expect(labelOf("train.py:12 step")).toBe("step · train.py:12");
  expect(labelOf("/home/model.py:77")).toBe("model.py:77");
  expect(labelOf("<built-in function len>")).toBe("<built-in function len>");
});
