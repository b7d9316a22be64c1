import { expect, test } from "vitest";
import cells from "./cells.json";
import { formatValue, type Column } from "./columns";

// The terminal's and the notebook's cells are tested against the same file.
test.each(cells as [Column["unit"], unknown, string][])(
  "a value in %s, %s, reads as %s",
  (unit, value, text) => {
    expect(formatValue({ unit } as Column, value)).toBe(text);
  },
);
