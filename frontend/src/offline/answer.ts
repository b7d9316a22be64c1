/** Stands in for the server. */
import { changes, changesInGraph } from "./comparison";
import { contents, lacking, part, type StoredAnswer } from "./contents";
import { graph } from "./graph";
import { Question } from "./question";
import { details, operators, type Figures } from "./tables";
import { TIMELINE_ROUTES } from "./timeline";

const ROUTES: Record<string, (question: Question) => unknown> = {
  runs: () => ({
    runs: [{ name: contents.run, modified_s: 0 }],
    ...{ searched: [], problems: [], formats: [], aliases: {} },
  }),
  status: () => ({ revision: "report", error: null, loading_s: null, progress: null }),
  plannable: () => ({ reason: lacking("the planner").message }),
  ops: operators,
  details,
  graph,
  compare: changes,
  compare_graph: changesInGraph,
  ...TIMELINE_ROUTES,
};

export async function answer(url: string): Promise<unknown> {
  const question = new Question(url);
  const route = ROUTES[question.route];
  if (route) return route(question);
  const among = (stored: StoredAnswer[]) => stored.find((it) => question.asks(it.route, it.params));
  const found =
    among(contents.answers) ?? among((await part<Figures>(question.choice().figures)).answers);
  if (!found) throw lacking("the answer for these settings");
  if (found.error) throw new Error(found.error);
  return found.answer;
}
