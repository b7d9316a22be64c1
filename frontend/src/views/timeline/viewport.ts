/** Which part of the timeline shows: the range of time, the scroll position and what is open. */
import { computed, signal } from "@preact/signals";
import type { Outline, Placed, Span, Step } from "./server";
import { savedRange } from "./settings";
import { AXIS_HEIGHT, ROW_HEIGHT, Stack } from "./stack";
import {
  around,
  confined,
  covering,
  firstIndex,
  formatSpan,
  lengthOf,
  padded,
  zoomed,
} from "./time";

const STEPS_HEIGHT = 22;
/** An event that is stepped to is zoomed in on if it is narrower than this, in pixels. */
const NARROWEST = 3;
const READABLE = 60;

export class Viewport {
  readonly outline;
  readonly size = signal({ width: 0, height: 0 });
  /** `null` until it is known where to open. */
  readonly range = signal<Span | null>(null);
  readonly scrollTop = signal(0);
  /** What the next change of width keeps: the nanoseconds in a pixel, and one place in view. */
  private held: { scale: number; x: number } | undefined;
  private readonly opened = signal<ReadonlyMap<string, boolean>>(new Map());

  readonly stack = computed(() => new Stack(this.outline.value.lanes, this.opened.value));
  readonly headerHeight = computed(
    () => AXIS_HEIGHT + (this.outline.value.steps.length ? STEPS_HEIGHT : 0),
  );
  /** The height in which lanes show. */
  readonly room = computed(() => Math.max(this.size.value.height - this.headerHeight.value, 0));
  readonly everything = computed(() => {
    const { captures, steps } = this.outline.value;
    const spans = [...captures, ...steps];
    return spans.length ? covering(spans) : { start: 0, end: 0 };
  });
  /** The rank whose lanes are at the top, and so whose steps are pinned above them. */
  readonly rank = computed(() => {
    const top = this.scrollTop.value;
    return this.stack.value.bandsBetween(top, top + 1)[0]?.rank;
  });
  readonly steps = computed<Step[]>(() => {
    const rank = this.rank.value;
    return this.outline.value.steps.filter((step) => step.rank === rank);
  });
  /** The last capture that starts before the middle of the view. */
  readonly capture = computed(() => {
    const { captures } = this.outline.value;
    const middle = this.timeAt(this.size.value.width / 2);
    return Math.max(firstIndex(captures.length, (i) => captures[i]!.start > middle) - 1, 0);
  });

  constructor(outline: Outline) {
    this.outline = signal(outline);
  }

  /** For a click that is about to open or close the details: the events stay where they are. */
  holdScale(x: number): void {
    this.held = { scale: this.timeAt(1) - this.timeAt(0), x };
  }

  resize(size: { width: number; height: number }): void {
    const held = size.width === this.size.value.width ? undefined : this.held;
    const start = this.timeAt(held && held.x >= size.width ? held.x - size.width + READABLE : 0);
    this.size.value = size;
    this.scroll(0);
    if (!held) return;
    this.held = undefined;
    this.show({ start, end: start + held.scale * size.width });
  }

  timeAt(x: number): number {
    const range = this.range.value;
    return range ? range.start + (lengthOf(range) * x) / (this.size.value.width || 1) : 0;
  }

  /** `y` counts from the top of the canvas. */
  rowAt(y: number): number | undefined {
    const top = y - this.headerHeight.value + this.scrollTop.value;
    return y < this.headerHeight.value
      ? undefined
      : this.stack.value.rowsBetween(top, top + 0.01)[0];
  }

  stepAt(x: number, y: number): Step | undefined {
    if (y < AXIS_HEIGHT || y >= this.headerHeight.value) return undefined;
    const [start, end] = [this.timeAt(x), this.timeAt(x + 1)];
    return this.steps.value.findLast((step) => step.start <= end && step.end >= start);
  }

  /** The rows that show, and those within `margin` pixels of showing. */
  rows(margin = 0): number[] {
    const top = this.scrollTop.value;
    return this.stack.value.rowsBetween(top - margin, top + this.room.value + margin);
  }

  /** Moves without a word to the URL. */
  place(range: Span): void {
    this.range.value = confined(range, padded(this.everything.value, 0.1));
  }

  show(range: Span): void {
    this.place(range);
    savedRange.value = formatSpan(this.range.value!);
  }

  fit(span: Span, padding?: number): void {
    this.show(padded(span, padding));
  }

  fitCapture(offset: number): void {
    const { captures } = this.outline.value;
    const capture = captures[this.capture.value + offset] ?? captures[this.capture.value];
    if (capture) this.fit(capture);
  }

  pan(pixels: number): void {
    if (!this.range.value || !pixels) return;
    this.show({ start: this.timeAt(pixels), end: this.timeAt(pixels + this.size.value.width) });
  }

  /** A factor below 1 zooms in. The time at `x` stays where it is. */
  zoom(factor: number, x = this.size.value.width / 2): void {
    if (this.range.value) this.show(zoomed(this.range.value, factor, x / this.size.value.width));
  }

  scroll(pixels: number): void {
    const most = Math.max(this.stack.value.height - this.room.value, 0);
    this.scrollTop.value = Math.round(Math.min(Math.max(this.scrollTop.value + pixels, 0), most));
  }

  setOpen(ids: readonly string[], open: boolean): void {
    this.opened.value = new Map([...this.opened.value, ...ids.map((id) => [id, open] as const)]);
    this.scroll(0);
  }

  /** Moves as little as it must to bring an event into view. */
  reveal(event: Placed, enlarge: boolean): void {
    const range = this.range.value;
    if (!range || event.row === null) return;
    const pixel = lengthOf(range) / this.size.value.width;
    const middle = (event.start + event.end) / 2;
    if (enlarge && lengthOf(event) > 0 && lengthOf(event) < NARROWEST * pixel) {
      this.show(around(middle, (lengthOf(event) * this.size.value.width) / READABLE));
    } else if (event.end <= range.start || event.start >= range.end) {
      this.show(around(middle, Math.max(lengthOf(range), lengthOf(padded(event)))));
    }
    this.revealRow(event.row);
  }

  revealRow(row: number): void {
    if (this.stack.value.topOf(row) === undefined)
      this.setOpen(this.stack.value.holders(row), true);
    const top = (this.stack.value.topOf(row) ?? 0) - this.scrollTop.value;
    if (top < 0 || top + ROW_HEIGHT > this.room.value) this.scroll(top - this.room.value / 2);
  }
}
