import { expect, test } from "vitest";
import { countDevices, formatBytes, formatShare, formatTime, shorten } from "./format";

test("times and sizes take the unit that suits them", () => {
  expect([0, 999, 1500, 2_345_000, 1.2e12].map(formatTime)).toEqual([
    "0 ns",
    "999 ns",
    "1.50 µs",
    "2.35 ms",
    "1,200.00 s",
  ]);
  expect([12, 1536, 2 ** 30].map(formatBytes)).toEqual(["12 B", "1.5 KiB", "1.0 GiB"]);
});

test("what was not recorded, or is tiny, never reads as zero", () => {
  expect(formatTime(null)).toBe("–");
  expect([0, 0.0001, 0.5].map(formatShare)).toEqual(["0.0%", "<0.1%", "50.0%"]);
});

test("a long name keeps both ends", () => {
  expect(shorten("abcdefghij", 5)).toBe("ab…ij");
  expect(shorten("abcde", 5)).toBe("abcde");
  expect(shorten("abcde", 1)).toBe("…");
});

test("many devices of one kind are counted", () => {
  expect(countDevices("CPU, GPU:0, GPU:1, GPU:10")).toBe("CPU, GPU ×3");
  expect(countDevices("GPU:0, GPU:1, TPU:0")).toBe("GPU:0, GPU:1, TPU:0");
});
