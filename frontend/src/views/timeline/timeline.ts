/** One open timeline: what is selected, highlighted and measured, and the requests behind them. */
import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { messageOf, type Params } from "../../api";
import { criticalPath, selection, step } from "../../state";
import { palette } from "../../theme";
import { cellsOf } from "./cells";
import { inksOf } from "./frame";
import { stretched, type Measured } from "./measured";
import {
  ask,
  type Described,
  type Found,
  type Highlight,
  type Linked,
  type Located,
  type Outline,
  type Span,
  type Step,
} from "./server";
import { pickedKinds, savedRange, search, shownSelection } from "./settings";
import { ROW_HEIGHT } from "./stack";
import { covering, formatSpan, padded, parseSpan } from "./time";
import { Viewport } from "./viewport";
import { WindowLoader } from "./windows";

const ROW_MARGIN = 5 * ROW_HEIGHT;
/** How far from a thin event, in pixels, the pointer still finds it. */
const REACH = 3;

export class Timeline {
  readonly view: Viewport;
  readonly error = signal("");
  readonly windows = new WindowLoader(
    (row) => row.cellLevel.length && cellsOf(row, this.inks.peek()),
    (error) => this.report(error),
  );
  /** The selected event, with what it launched or was launched by. */
  readonly focus = signal<Linked | null>(null);
  /** Which of the highlighted events was last gone to. */
  readonly occurrence = signal<Located | null>(null);
  readonly measured = signal<Measured | null>(null);
  /** Counts the outlines. Each may number rows and events anew. */
  private readonly edition = signal(0);
  private readonly opened = computed(
    () => this.view.range.value !== null && this.view.size.value.width > 0,
  );
  private readonly latest = new Map<string, object>();
  /** The highlight that was last looked for. Empty before the first. */
  private located = "";
  private clicked: Promise<Found> | undefined;

  /** A search or a pick from the legend comes before the selection, which stepping through them changes. */
  readonly highlight = computed<Highlight | null>(() => {
    if (search.value.trim()) return { by: "text", key: search.value };
    if (pickedKinds.value) return { by: "kind", key: pickedKinds.value };
    if (criticalPath.value) return { by: "critical", key: "" };
    const { by = "", key = "" } = selection.value ?? {};
    return key || (by && by !== "node") ? { by, key } : null;
  });
  private readonly highlightText = computed(() => JSON.stringify(this.highlight.value));
  private readonly fades = computed(() => Boolean(this.occurrence.value?.count));
  readonly inks = computed(() =>
    inksOf(this.view.outline.value.kinds, palette.value, this.fades.value),
  );
  /** What the window that is held must be about. */
  readonly subject = computed(() => `${this.edition.value} ${this.highlightText.value}`);
  /** The selected event, or else the highlighted one that was brought into view. */
  readonly current = computed(() => this.focus.value?.event ?? this.occurrence.value?.event);

  /** `params` are those that the outline was asked with. */
  constructor(
    outline: Outline,
    private params: Params,
  ) {
    this.view = new Viewport(outline);
  }

  update(outline: Outline, params: Params): void {
    if (outline === this.view.outline.peek()) return;
    batch(() => {
      this.params = params;
      this.view.outline.value = outline;
      this.view.scroll(0);
      this.windows.forget();
      this.edition.value++;
    });
  }

  /** Follows the shared state until the returned function is called. */
  start(): () => void {
    const stops = [
      effect(() => this.followRange()),
      effect(() => this.loadWindow()),
      watch(
        () => [selection.value, this.edition.value],
        () => this.loadFocus(),
      ),
      watch(
        () => [
          this.opened.value,
          this.highlightText.value,
          selection.value,
          this.edition.value,
          step.value,
        ],
        () => this.followHighlight(),
      ),
    ];
    return () => {
      stops.forEach((stop) => stop());
      this.latest.clear();
      this.windows.want(null);
    };
  }

  /** The longest event at a point of the canvas, or failing that just beside it. */
  async eventAt(x: number, y: number): Promise<Found> {
    const row = this.view.rowAt(y);
    if (row === undefined) return { event: null, count: 0 };
    const exact = await this.probe(row, Math.floor(x), Math.floor(x) + 1);
    return exact.event ? exact : { ...(await this.probe(row, x - REACH, x + REACH)), count: 1 };
  }

  selectAt(x: number, y: number): void {
    this.clicked = this.eventAt(x, y);
    this.when("move", this.clicked, ({ event }) => {
      if (Boolean(event) !== Boolean(selection.value)) this.view.holdScale(event ? x : 0);
      this.select(event);
    });
  }

  /** For a double click. Its first half opens the details, which may move the event. */
  fitClicked(): void {
    if (this.clicked)
      this.when("fit", this.clicked, ({ event }) => event && this.view.fit(event, 0.1));
  }

  goToOccurrence(move: "next" | "previous"): void {
    const event = selection.value?.event ?? this.occurrence.value?.event?.event;
    const { start = 0, end = 0 } = this.view.range.value ?? {};
    if (!this.highlight.value) return;
    // The first match of a search shows without being selected, so the first "next" selects it.
    const fresh = selection.value?.event === undefined && move === "next" && this.searching();
    const time = move === "next" ? start : end;
    this.when("move", this.locate(fresh ? "stay" : move, event, time), ({ event }) =>
      this.goTo(event),
    );
  }

  /** Selects the event beside the selected one; with none selected, the first that shows. */
  walk(direction: "left" | "right" | "up" | "down"): void {
    const event = selection.value?.event;
    const found =
      event === undefined ? this.firstInView() : ask("walk", { ...this.params, event, direction });
    this.when("move", found, ({ event }) => this.goTo(event));
  }

  /** Goes along an arrow: from a launch to its first kernel, or from a kernel back. */
  followLink(): void {
    const event = selection.value?.event ?? this.current.value?.event;
    if (event === undefined) return;
    const other = ask("links", { ...this.params, event }).then(({ links: [link], launched }) => {
      const end = launched ? link?.source : link?.target;
      return end && ask("walk", { ...this.params, event: end.event });
    });
    this.when("move", other, (found) => this.goTo(found?.event ?? null));
  }

  /** The measured range, or else the selected event with both ends of its arrows. */
  readonly selectedSpan = computed<Span | null>(() => {
    if (this.measured.value) return this.measured.value;
    const event = this.current.value;
    const ends = this.focus.value?.links.flatMap(({ source, target }) => [source, target]) ?? [];
    return event ? covering([event, ...ends]) : null;
  });

  fitStep({ number, rank }: Step): void {
    this.when("move", ask("opening", { step: number, rank }), ({ span }) => {
      if (span) this.view.fit(span);
    });
  }

  fitSelection(): void {
    const row = this.current.value?.row;
    if (this.selectedSpan.value) this.view.fit(this.selectedSpan.value, 0.15);
    if (row != null && !this.measured.value) this.view.revealRow(row);
  }

  /** Stretches the measured range over the selected event, or clears it if that was its last. */
  measureSelection(): void {
    const isPicked = selection.value?.event !== undefined;
    const event = isPicked ? this.focus.value?.event : this.current.value;
    const before = this.measured.value;
    const isNew = event && event.event !== before?.last?.event;
    this.measured.value = isNew ? stretched(before, event) : null;
  }

  report(error: unknown): void {
    this.error.value = error === null ? "" : messageOf(error);
  }

  private searching(): boolean {
    return search.value.trim() !== "" || pickedKinds.value !== "" || criticalPath.value;
  }

  private select(event: Described | null): void {
    const chosen = event && ({ by: "node", key: event.key, event: event.event } as const);
    batch(() => (selection.value = shownSelection.value = chosen));
  }

  private goTo(event: Described | null): void {
    if (!event) return;
    // Stepping through a type or a scope must not narrow the selection to one of its operators.
    const group = selection.value?.by !== "node" && !this.searching() ? selection.value : null;
    batch(() => {
      if (group && event.event === this.occurrence.value?.event?.event) {
        selection.value = shownSelection.value = { ...group, event: event.event };
      } else this.select(event);
      this.view.reveal(event, true);
    });
  }

  private probe(row: number, left: number, right: number): Promise<Found> {
    const [start, end] = [Math.floor(this.view.timeAt(left)), Math.ceil(this.view.timeAt(right))];
    return ask("probe", { ...this.params, row, start, end });
  }

  private async firstInView(): Promise<Found> {
    for (const row of this.view.rows()) {
      const found = await this.probe(row, 0, this.view.size.value.width);
      if (found.event) return found;
    }
    return { event: null, count: 0 };
  }

  private async locate(move: string, event: number | undefined, time: number): Promise<Located> {
    const asked = this.highlightText.value;
    const place = { step: step.value, move, event, time: Math.round(time) };
    const answer = ask("locate", { ...this.params, ...this.highlight.value, ...place });
    this.latest.set("occurrence", answer);
    const located = await answer;
    if (asked === this.highlightText.value && this.latest.get("occurrence") === answer)
      this.occurrence.value = located;
    return located;
  }

  private followRange(): void {
    const [text, number] = [savedRange.value, step.value];
    untracked(() => {
      const [saved, range] = [parseSpan(text), this.view.range.value];
      this.latest.delete("opening");
      if (saved) {
        if (!range || formatSpan(range) !== text) this.view.place(saved);
        return;
      }
      this.when("opening", ask("opening", { step: number }), ({ span }) =>
        this.view.place(padded(span ?? this.view.everything.value)),
      );
    });
  }

  private loadWindow(): void {
    const [range, { width }] = [this.view.range.value, this.view.size.value];
    const [rows, nearbyRows] = [this.view.rows(), this.view.rows(ROW_MARGIN)];
    const params = { ...this.params, ...this.highlight.value };
    const subject = this.subject.value;
    const shows = range && width > 0 && rows.length > 0;
    untracked(() =>
      this.windows.want(shows ? { range, width, rows, nearbyRows, params, subject } : null),
    );
  }

  private loadFocus(): void {
    const chosen = selection.value;
    this.focus.value = null;
    this.latest.delete("focus");
    if (chosen?.event === undefined) return;
    this.when("focus", ask("links", { ...this.params, event: chosen.event }), (linked) => {
      // New captures renumber the events, and then this is some other operator's.
      if (chosen.by !== "node" || linked.event?.key === chosen.key) this.focus.value = linked;
    });
  }

  /** Counts the highlighted events, and brings one into view if they were chosen elsewhere. */
  private followHighlight(): void {
    const [chosen, range] = [selection.value, this.view.range.value];
    if (!range || !this.opened.value) return;
    const foreign = chosen !== null && chosen !== shownSelection.value;
    const newSearch =
      this.searching() && this.located !== "" && this.located !== this.highlightText.value;
    if (this.located !== this.highlightText.value) this.occurrence.value = null;
    this.located = this.highlightText.value;
    shownSelection.value = chosen;
    // That starts this anew, with the selection highlighted and known to be new.
    if (foreign && this.searching()) {
      return batch(() => {
        search.value = pickedKinds.value = "";
        criticalPath.value = false;
        shownSelection.value = null;
      });
    }
    const show = ({ event }: Found) => {
      if (event && (foreign || newSearch)) this.view.reveal(event, false);
    };
    if (this.highlight.value)
      this.when("locate", this.locate("stay", chosen?.event, range.start), show);
    else if (foreign && chosen.event !== undefined) {
      const linked = ask("links", { ...this.params, event: chosen.event });
      this.when("locate", linked, ({ event }) => show({ event, count: 1 }));
    }
  }

  /** Acts on an answer unless a later request for the same purpose has been made. */
  private when<T>(purpose: string, answer: Promise<T>, act: (answer: T) => void): void {
    this.latest.set(purpose, answer);
    const wanted = () => this.latest.get(purpose) === answer;
    answer.then(
      (value) => wanted() && act(value),
      (error) => wanted() && this.report(error),
    );
  }
}

/** An effect that depends only on what `sources` reads. */
function watch(sources: () => unknown, act: () => void): () => void {
  return effect(() => {
    sources();
    untracked(act);
  });
}
