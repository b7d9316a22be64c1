/** Holds a window a little larger than the view, and fetches the next while that one is drawn. */
import { signal } from "@preact/signals";
import type { Params } from "../../api";
import { ask, MAX_CELLS, type Span, type WindowRow } from "./server";
import { lengthOf } from "./time";

/** As a share of the view's width, on each side. */
const MARGIN = 0.5;
/** How long a new window is worked on before a frame gets its turn. */
const SLICE_MS = 5;

export interface HeldRow extends Pick<WindowRow, "start" | "duration" | "label"> {
  style: Uint8Array;
  firstCell: number;
  cellStyle: Uint8Array;
  cellLevel: Uint8Array;
}

export interface Held extends Span {
  pixelNs: number;
  /** The width of its margins, in nanoseconds. */
  margin: number;
  /** Changes with anything but place and zoom that changes the answer. */
  subject: string;
  rows: Map<number, HeldRow>;
  labels: string[];
}

export interface Need {
  range: Span;
  width: number;
  rows: number[];
  /** Those rows, and a few above and below. */
  nearbyRows: number[];
  params: Params;
  subject: string;
}

export class WindowLoader {
  readonly held = signal<Held | null>(null);
  private need: Need | null = null;
  private busy = false;
  private generation = 0;

  /** `prepare` does for a new row whatever would be too slow to do for all rows in one frame. */
  constructor(
    private readonly prepare: (row: HeldRow) => void,
    private readonly report: (error: unknown) => void,
  ) {}

  /** For when the rows are numbered anew, so that what is held or on its way is wrong. */
  forget(): void {
    this.generation++;
    this.held.value = null;
  }

  /** One request at a time: when it returns, only the latest need counts. */
  want(need: Need | null): void {
    this.need = need;
    if (!need || this.busy || this.satisfies(need)) return;
    this.busy = true;
    const { generation } = this;
    load(need, this.prepare).then(
      (held) => {
        this.busy = false;
        if (generation === this.generation) this.held.value = held;
        this.report(null);
        if (this.need !== need) this.want(this.need);
      },
      (error) => {
        this.busy = false;
        if (this.need === need) this.report(error);
        else this.want(this.need);
      },
    );
  }

  private satisfies(need: Need): boolean {
    const held = this.held.peek();
    return (
      held?.subject === need.subject &&
      held.pixelNs === pixelLength(need) &&
      held.start + held.margin / 2 <= need.range.start &&
      held.end - held.margin / 2 >= need.range.end &&
      need.rows.every((row) => held.rows.has(row))
    );
  }
}

/** Room for rounding both ends of a window to whole pixels. */
const SPARE_PIXELS = 2;

function mostPixels(need: Need): number {
  return Math.floor(MAX_CELLS / need.nearbyRows.length) - SPARE_PIXELS;
}

/** Rounded up: a cell narrower than a pixel could be left out of the picture. */
function pixelLength(need: Need): number {
  return Math.ceil(Math.round(lengthOf(need.range)) / Math.min(need.width, mostPixels(need)));
}

async function load(need: Need, prepare: (row: HeldRow) => void): Promise<Held> {
  const pixelNs = pixelLength(need);
  const visible = Math.ceil(lengthOf(need.range) / pixelNs);
  const margin = Math.max(
    Math.floor(Math.min(visible * MARGIN, (mostPixels(need) - visible) / 2)),
    0,
  );
  // Pixels begin at multiples of their length, so that panning does not make the cells shimmer.
  const start = (Math.floor(need.range.start / pixelNs) - margin) * pixelNs;
  const pixels = visible + 2 * margin + 1;
  const params = { ...need.params, rows: need.nearbyRows, start, pixel_ns: pixelNs, pixels };
  const { rows, labels } = await ask("window", params);
  const decoded = new Map<number, HeldRow>();
  let resumed = performance.now();
  for (const [index, encoded] of rows.entries()) {
    const row = decode(encoded);
    decoded.set(need.nearbyRows[index]!, row);
    prepare(row);
    if (performance.now() - resumed > SLICE_MS) {
      await new Promise((resume) => setTimeout(resume));
      resumed = performance.now();
    }
  }
  return {
    start,
    end: start + pixels * pixelNs,
    pixelNs,
    margin: margin * pixelNs,
    subject: need.subject,
    rows: decoded,
    labels,
  };
}

function decode(row: WindowRow): HeldRow {
  return {
    start: row.start,
    duration: row.duration,
    label: row.label,
    style: bytes(row.style),
    firstCell: row.first_cell,
    cellStyle: bytes(row.cell_style),
    cellLevel: bytes(row.cell_level),
  };
}

function bytes(base64: string): Uint8Array {
  const text = atob(base64);
  const decoded = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) decoded[index] = text.charCodeAt(index);
  return decoded;
}
