import { expect, test } from "vitest";
import type { Wire } from "./bundles";
import type { Rect } from "./geometry";
import { arrangeInLayers } from "./layering";
import { layOut } from "./layout";

function laidOut(parents: (number | null)[], links: [number, number, Wire["crossing"]?][]) {
  return layOut(
    {
      boxes: parents.map((parent) => ({ parent, width: 150, footer: false })),
      links: links.map(([source, target, crossing = null]) => ({ source, target, crossing })),
      room: { width: 1600, height: 700 },
    },
    arrangeInLayers,
  );
}

const overlap = (a: Rect, b: Rect) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

test("an edge into a group runs unbroken to the node inside", () => {
  const { rects, routes } = laidOut(
    [null, 0, 0, 2, 2, 2],
    [
      [1, 3, "h2d"],
      [3, 4],
    ],
  );
  const [inside, outside] = routes.filter((route) => route.crossing);
  expect(outside!.points.at(-1)).toEqual(inside!.points[0]);
  expect(inside!.points.at(-1)!.y).toBe(rects[3]!.y);
  expect([outside!.arrow, inside!.arrow]).toEqual([false, true]);
  const leaves = [1, 3, 4, 5].map((index) => rects[index]!);
  expect(leaves.flatMap((a) => leaves.filter((b) => a !== b && overlap(a, b)))).toEqual([]);
});

test("a long chain wraps into columns, and reads downwards in each", () => {
  const boxes = [1, 2, 3, 4, 5, 6, 7, 8];
  const { rects } = laidOut(
    [null, ...boxes.map(() => 0)],
    boxes.slice(1).map((box) => [box - 1, box]),
  );
  expect(rects[4]!.y).toBeGreaterThan(rects[3]!.y);
  expect(rects[5]!.y).toBe(rects[1]!.y);
  expect(rects[5]!.x).toBeGreaterThan(rects[1]!.x + rects[1]!.width);
});

test("an optimizer's fan-in is thinned, but a skip connection stays", () => {
  const chain = [1, 2, 3, 4, 5, 6].map((box): [number, number] => [box, box + 1]);
  const fanIn = [1, 2, 3, 4, 5].map((box): [number, number] => [box, 7]);
  const { lost } = laidOut([null, 0, 0, 0, 0, 0, 0, 0], [[1, 3], ...chain, ...fanIn]);
  expect([...lost]).toEqual([7, 8, 9, 10, 11]);
});
