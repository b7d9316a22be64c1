/** The panel's figures are narrowed and divided like those of the view beside it. */
import { perStep, warmUp } from "../state";
import { countWarmUp } from "../views/compare/settings";
import { device, largestDevice } from "../views/operators/settings";

export type Filters = ReturnType<typeof filtersBeside>;

export function filtersBeside(view: string) {
  const isCompare = view === "compare";
  const devices: Record<string, string> = { operators: device.value, overview: largestDevice() };
  const chosen = devices[view] ?? "";
  return {
    per_step: isCompare || perStep.value,
    warm_up: (isCompare ? countWarmUp : warmUp).value && null,
    device: chosen === "" ? null : chosen,
  };
}
