/** The directions of a copy, as every view names and colours them. */
import type { ColorName } from "./theme";

export type Direction = "h2d" | "d2h" | "d2d" | "other";

export const COPIES: Record<Direction, { color: ColorName; label: string }> = {
  h2d: { color: "h2d", label: "Copy to device" },
  d2h: { color: "d2h", label: "Copy to host" },
  d2d: { color: "otherCopy", label: "Copy on device" },
  other: { color: "otherCopy", label: "Other copy" },
};
