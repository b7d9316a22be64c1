/** The types of the server's answers. `answer_types.py` generates them from its structs. */
import type { Answers } from "./answers.generated";

export type { LedgerTitles, ReportParts, ViewId } from "./answers.generated";
export type Route = keyof Answers;
export type Answer<R extends Route> = Answers[R];

export type RunInfo = Answer<"run_info">;
export type Summary = Answer<"summary">;
export type Diagnostic = Summary["diagnostics"][number];
export type RunList = Answer<"runs">;
