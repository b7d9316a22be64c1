/** The operator table, and the details of a row. */
import type { ReportParts } from "../answers";
import type { Details } from "../details/types";
import { holdsWords } from "../search";
import type { Grouping } from "../state";
import type { OperatorPage, OperatorRow } from "../views/operators/rows";
import { contents, lacking, part } from "./contents";
import { eventFacts } from "./events";
import { nodeFacts } from "./graph";
import type { Question } from "./question";

export type Figures = ReportParts["Figures"];

const aliases = new Map(Object.entries(contents.aliases));

async function table(question: Question, tree: boolean, device: string | null) {
  if (question.flag("fold")) throw lacking("folded tables");
  const { tables, kernel_texts } = await part<Figures>(question.choice().figures);
  const by = question.text("by") ?? "node";
  const found = tables.find((it) => it.by === by && it.tree === tree && it.device === device);
  if (!found) throw lacking(`a table for ${device} alone`);
  const launched = new Map(Object.entries(found.kernels));
  const kernelsOf = (key: string) => (launched.get(key) ?? []).map((at) => kernel_texts[at]);
  return { page: found.page, kernelsOf };
}

export async function operators(question: Question): Promise<OperatorPage> {
  const isTree = question.flag("tree") && question.text("by") === "scope";
  const isNested = question.flag("nested") && question.text("by") === "scope";
  const { page, kernelsOf } = await table(question, isTree || isNested, question.text("device"));
  const flat = isNested
    ? page.rows.filter(({ by }) => by === "scope").sort((a, b) => (a.key < b.key ? -1 : 1))
    : page.rows;
  const words = question.words();
  const matches = ({ key, type }: OperatorRow) =>
    holdsWords(words, [key, type, ...(aliases.get(type ?? "") ?? []), ...kernelsOf(key)]);
  const sorted = (rows: OperatorRow[]) =>
    question.sorted(rows, (row) => row[question.text("sort") ?? "total_ns"]);
  const { rows, opened } = isTree
    ? unfolded(page.rows, question, words.length ? matches : undefined, sorted)
    : { rows: sorted(flat.filter(matches)), opened: [] };
  const revealed = rows.findIndex(({ key }) => key === question.text("reveal"));
  return {
    ...page,
    rows: question.paged(rows),
    count: rows.length,
    revealed: revealed < 0 ? null : revealed,
    opened,
  };
}

/** A search shows its matches with the scopes that lead to them. */
function unfolded(
  all: OperatorRow[],
  question: Question,
  matches: ((row: OperatorRow) => boolean) | undefined,
  sorted: (rows: OperatorRow[]) => OperatorRow[],
) {
  const beneath = new Map<OperatorRow | undefined, OperatorRow[]>([[undefined, []]]);
  const shown = new Set<OperatorRow>();
  const path: OperatorRow[] = [];
  let opened: string[] = [];
  for (const row of all) {
    path.length = row.depth;
    beneath.get(path.at(-1))!.push(row);
    beneath.set(row, []);
    if (row.key === question.text("reveal")) opened = path.map(({ key }) => key);
    path.push(row);
    if (matches?.(row) ?? true) for (const it of path) shown.add(it);
  }
  const named = matches ? undefined : question.text("open")?.split("\n");
  const open = named && new Set([...named, ...opened]);
  const under = (scope?: OperatorRow): OperatorRow[] =>
    sorted(beneath.get(scope)!.filter((row) => shown.has(row))).flatMap((row) =>
      (open?.has(row.key) ?? true) && row.depth + 1 !== question.number("depth")
        ? [row, ...under(row)]
        : row,
    );
  return { rows: under(), opened };
}

export async function details(question: Question): Promise<Details> {
  const [by, key] = [(question.text("by") ?? "node") as Grouping, question.text("key") ?? ""];
  const device = question.text("device");
  const { rows, columns } = (await table(question, by === "scope", device)).page;
  const isAsked = (it: { by: string; key: string }) => it.by === by && it.key === key;
  const held = (await part<Figures>(question.choice().figures)).details.find(isAsked);
  const number = question.number("event");
  const event = number === null ? null : await eventFacts(number);
  if (held && device === null) return { ...held, columns, event };
  return {
    ...{ by, key, columns, event, partial: key !== "", row: rows.find(isAsked) ?? null },
    ...{ scope: null, phase: null, histogram: null, steps: [], members: [], shapes: [], work: [] },
    ...{ member_count: 0, shape_count: 0, work_count: 0, callers: [], caller_count: 0 },
    node: by === "node" ? await nodeFacts(key) : null,
  };
}
