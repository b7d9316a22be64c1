import { expect, test } from "vitest";
import { fitLabel } from "./labels";

test("a scoped name keeps its end", () => {
  expect(fitLabel("model/block1/conv/Conv2D", 24)).toBe("model/block1/conv/Conv2D");
  expect(fitLabel("model/block1/conv/Conv2D", 14)).toBe("…/conv/Conv2D");
  expect(fitLabel("model/block1/conv/Conv2D", 6)).toBe("Conv2D");
  expect(fitLabel("model/block1/conv/Conv2D", 5)).toBe("Conv…");
});

test("a kernel keeps its function's name", () => {
  expect(fitLabel("void at::native::reduce_kernel<512, 1>(float*)", 15)).toBe("reduce_kernel<…");
});
