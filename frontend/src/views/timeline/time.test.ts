import { expect, test } from "vitest";
import { axisOf, confined, parseSpan, zoomed } from "./time";

const labels = (start: number, end: number) => {
  const { base, ticks } = axisOf({ start, end }, 4);
  return [base, ...ticks.map(({ label }) => label)];
};

test("the axis takes its unit from the zoom, and counts from a base far into a run", () => {
  expect(labels(-1e5, 15e6)).toEqual(["", "0 ms", "5 ms", "10 ms", "15 ms"]);
  expect(labels(0, 1.2e9)).toEqual(["", "0.0 s", "0.5 s", "1.0 s"]);
  expect(labels(12_345_010_000, 12_345_016_000)).toEqual([
    "12.345 s",
    "+10 µs",
    "+12 µs",
    "+14 µs",
    "+16 µs",
  ]);
});

test("zooming holds its anchor, and panning stops at the ends", () => {
  expect(zoomed({ start: 0, end: 1000 }, 0.5, 0.2)).toEqual({ start: 100, end: 600 });
  expect(confined({ start: 90, end: 120 }, { start: 0, end: 100 })).toEqual({
    start: 70,
    end: 100,
  });
});

test("a damaged range in a link is ignored", () => {
  expect(parseSpan("-5_20")).toEqual({ start: -5, end: 20 });
  for (const text of ["", "5", "9_3", "a_b", "1_Infinity"]) expect(parseSpan(text)).toBeNull();
});
