/** A request to the server, taken apart. */
import { sortRows } from "../components/table/sortRows";
import { searchWords } from "../search";
import { contents, lacking, type Choice } from "./contents";

const SHARED = ["run", "step", "rank", "per_step", "warm_up"];

export class Question {
  readonly route: string;
  private readonly params: URLSearchParams;

  constructor(url: string) {
    const [route = "", search] = url.split("?");
    this.route = route;
    this.params = new URLSearchParams(search);
  }

  text(name: string): string | null {
    return this.params.get(name);
  }

  list(name: string): string[] {
    return this.params.getAll(name);
  }

  number(name: string): number | null {
    return this.params.has(name) ? Number(this.params.get(name)) : null;
  }

  flag(name: string, fallback = false): boolean {
    return this.params.has(name) ? this.params.get(name) === "true" : fallback;
  }

  /** The words of the search, in lower case. */
  words(): string[] {
    return searchWords(this.text("search") ?? "");
  }

  /** Whether it has these parameters and no others, besides those that all routes share. */
  asks(route: string, params: Record<string, string>): boolean {
    const own = [...this.params].filter(([name]) => !SHARED.includes(name));
    return (
      route === this.route &&
      own.length === Object.keys(params).length &&
      own.every(([name, value]) => params[name] === value)
    );
  }

  choice(): Choice {
    const [step, rank] = [this.number("step"), this.number("rank")];
    const [perStep, warmUp] = [this.flag("per_step"), this.flag("warm_up", true)];
    const found = contents.choices.find(
      (it) =>
        it.step === step && it.rank === rank && it.per_step === perStep && it.warm_up === warmUp,
    );
    if (found) return found;
    const named = [step === null ? [] : `step ${step}`, rank === null ? [] : `rank ${rank}`];
    throw lacking(`figures for ${named.flat().join(" of ")} alone`);
  }

  paged<Row>(rows: Row[]): Row[] {
    return rows.slice(this.number("offset") ?? 0).slice(0, this.number("limit") ?? undefined);
  }

  sorted<Row>(rows: Row[], valueOf: (row: Row) => unknown): Row[] {
    return sortRows(rows, valueOf, this.flag("descending", true));
  }
}

/** Whether selecting a row of the operator table covers a group. A scope holds those within it. */
export function covers(by: string, key: string, group: string | null): boolean {
  if (by === "class") return group !== null && `/${group}/`.includes(`/${key}/`);
  return group === key || (by === "scope" && group !== null && group.startsWith(`${key}/`));
}
