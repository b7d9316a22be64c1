/** The parts of wall time, as every view names and colours them. */
import type { LedgerTitles, Summary } from "./answers";
import type { Share } from "./components/report/SplitBar";
import type { ColorName } from "./theme";

export type LedgerTimes = NonNullable<Summary["ledger"]>;

/** Typed so that a part has the name that the terminal and notebooks give it. */
type LedgerPart = {
  [F in keyof LedgerTimes]: [field: F, color: ColorName, name: LedgerTitles[F], meaning: string];
}[keyof LedgerTimes];

/** In order of precedence: an instant goes to the first that is active. */
export const LEDGER_PARTS: readonly LedgerPart[] = [
  ["device_compute_ns", "device", "Device compute", "A kernel was running."],
  [
    "communication_ns",
    "communication",
    "Communication",
    "Devices were communicating, and none was computing.",
  ],
  ["h2d_ns", "h2d", "Copies to device", "A copy to a device was running, and no kernel."],
  ["d2h_ns", "d2h", "Copies to host", "A copy to the host was running, and no kernel."],
  [
    "other_copy_ns",
    "otherCopy",
    "Other copies",
    "Another copy or a memset was running, and no kernel.",
  ],
  [
    "host_ops_ns",
    "host",
    "Host operators",
    "The host was running an operator, and no device was working.",
  ],
  [
    "launch_ns",
    "launch",
    "Launching",
    "The host was starting device work, and no device was working.",
  ],
  ["input_ns", "input", "Input", "The model was waiting for a batch."],
  ["waiting_ns", "waiting", "Waiting", "The host was blocked, and no device work was recorded."],
  [
    "idle_ns",
    "idle",
    "Idle",
    "No operator, kernel or copy was running: Python, the framework's own work, or nothing.",
  ],
];

export function sharesOf(ledger: LedgerTimes, divisor = 1): Share[] {
  return LEDGER_PARTS.map(([field, color, name]) => ({
    color,
    name,
    ns: (ledger[field] ?? 0) / divisor,
  }));
}
