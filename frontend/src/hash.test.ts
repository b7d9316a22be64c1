import { expect, test } from "vitest";
import { readHash, writeHash } from "./hash";

test("any name survives the URL", () => {
  const values = new Map([["selection", "node:a&b=c #d+e%20/é"]]);
  expect(readHash(writeHash("#opclock", values))).toEqual(values);
});

test("TensorBoard's own keys are left alone", () => {
  const hash = "#opclock&regexInput=a%20b&p.opclock.run=old&p.opclock.step=3";
  expect(writeHash(hash, new Map([["run", "new"]]))).toBe(
    "#opclock&regexInput=a%20b&p.opclock.run=new",
  );
});
