/** The comparison's routes. */
import { holdsWords } from "../search";
import type { ChangeRow, ComparisonPage, GraphChanges } from "../views/compare/server";
import { contents, lacking, part } from "./contents";
import type { Question } from "./question";

function partsFor(question: Question) {
  const { comparison, step, rank } = contents;
  if (!comparison) throw lacking("a comparison");
  if (question.number("step") !== step || question.number("rank") !== rank)
    throw lacking("a comparison of this step and rank");
  return comparison.parts.find((it) => it.warm_up === question.flag("warm_up"))!;
}

export function changesInGraph(question: Question): Promise<GraphChanges> {
  return part(partsFor(question).graph);
}

export async function changes(question: Question): Promise<ComparisonPage> {
  const table = [question.text("by") ?? "node", ...question.list("depth")].join(" ");
  const number = partsFor(question).tables[table];
  if (number === undefined) throw lacking(`the comparison by ${table}`);
  const page = await part<ComparisonPage>(number);
  const [show, sort] = [question.text("show") ?? "all", question.text("sort") ?? "size"];
  const words = question.words();
  const shown = page.rows.filter((row) => {
    const names = [row.name, row.key, row.short_name, row.type, row.base_key];
    const isSignificant = [row, row.forward, row.backward].some((it) => it?.significant);
    const isShown = show === "significant" ? isSignificant : ["all", row.status].includes(show);
    return isShown && holdsWords(words, names);
  });
  const valueOf = (row: ChangeRow) =>
    sort === "forward" || sort === "backward"
      ? (row[sort]?.change_ns ?? 0)
      : row[sort as keyof ChangeRow];
  const bySize = question.flag("descending", true) ? shown : shown.toReversed();
  const rows = sort === "size" ? bySize : question.sorted(shown, valueOf);
  return { ...page, rows: question.paged(rows), count: rows.length };
}
