/** Which kinds of event share a colour and an entry of the legend. */
import { COPIES } from "../../copies";
import { mix, type Palette } from "../../theme";

export interface Category {
  label: string;
  kinds: readonly string[];
  color: (palette: Palette) => string;
}

const FRAME: Category = {
  label: "Function or annotation",
  kinds: ["step", "container", "scope", "device_note"],
  color: (p) => p.idle,
};

export const CATEGORIES: readonly Category[] = [
  { label: "Host operator", kinds: ["operator", "inner_cpu"], color: (p) => p.host },
  { label: "Launch", kinds: ["launch"], color: (p) => p.launch },
  { label: "Kernel", kinds: ["kernel"], color: (p) => p.device },
  { label: "Execution", kinds: ["execution"], color: (p) => mix(p.device, p.background, 0.55) },
  { label: "Communication", kinds: ["collective"], color: (p) => p.communication },
  { label: COPIES.h2d.label, kinds: ["h2d"], color: (p) => p.h2d },
  { label: COPIES.d2h.label, kinds: ["d2h"], color: (p) => p.d2h },
  { label: COPIES.other.label, kinds: ["d2d", "other_copy"], color: (p) => p.otherCopy },
  { label: "Input", kinds: ["input"], color: (p) => p.input },
  { label: "Waiting", kinds: ["wait", "stall"], color: (p) => p.waiting },
  { label: "Runtime", kinds: ["runtime", "bookkeeping"], color: (p) => mix(p.idle, p.input, 0.2) },
  FRAME,
];

export const COPY_KINDS = ["h2d", "d2h", "d2d", "other_copy"];

export function categoryOf(kind: string): Category {
  return CATEGORIES.find(({ kinds }) => kinds.includes(kind)) ?? FRAME;
}

export function categoriesOf(kinds: readonly string[]): Category[] {
  return CATEGORIES.filter((category) => category.kinds.some((kind) => kinds.includes(kind)));
}
