/** The server's routes. URLs are relative, so that they work under `--path_prefix`. */
import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import type { Answer, Route } from "./answers";
import { rank, run, step, warmUp } from "./state";

type Value = string | number | boolean;
/** `null` and `undefined` leave a parameter out, and a list repeats it. */
export type Params = Record<string, Value | readonly Value[] | null | undefined>;

/** Changes when the server has read the current run's files anew. */
export const revision = signal("");

/** Counts the times that every view was told to repeat its requests. */
const attempt = signal(0);
let hasLostServer = false;

export function askAgain(): void {
  attempt.value++;
}

/** For a successful poll: repeats the requests if one could not reach the server before it. */
export function noteServerReached(): void {
  if (hasLostServer) askAgain();
  hasLostServer = false;
}

/** Changes whenever this request must be made anew. */
export function questionOf(url: string | null): string {
  return `${revision.value} ${attempt.value} ${url}`;
}

const STILL_LOADING = 202;

/** What stands in for the server in an exported report. */
interface Offline {
  answer(url: string): Promise<unknown>;
  layoutWorker: string;
  hasFigures(step: number | null, rank: number | null): boolean;
}

export let offline: Offline | undefined;

export function workOffline(report: Offline): void {
  offline = report;
}

export function staticUrl(name: string): string {
  return new URL(`static/${name}`, document.baseURI).href;
}

/** Adds the current run and the choice of steps and rank, unless `params` names them. */
export function queryUrl(route: string, params: Params = {}): string {
  const search = new URLSearchParams();
  const all: Params = {
    run: run.value,
    step: step.value,
    rank: rank.value,
    warm_up: warmUp.value && null,
    ...params,
  };
  for (const [name, value] of Object.entries(all)) {
    for (const item of [value ?? []].flat()) search.append(name, String(item));
  }
  return `${route}?${search.toString()}`;
}

export async function getJson<T>(url: string, abort?: AbortSignal): Promise<T> {
  if (offline) {
    const answer = await offline.answer(url);
    abort?.throwIfAborted();
    return answer as T;
  }
  for (;;) {
    const response = await fetch(url, { signal: abort ?? null }).catch((cause: unknown) => {
      if (abort?.aborted) throw cause;
      hasLostServer = true;
      throw new Error("The server cannot be reached. Is it still running?", { cause });
    });
    // The server has already waited a while for the run, so there is no need to pause.
    if (response.status === STILL_LOADING) continue;
    if (response.ok) return (await response.json()) as T;
    const body = (await response.json().catch(() => ({}))) as { error?: string };
    throw new Error(body.error ?? `The server answered ${response.status}.`);
  }
}

/** Rejects with the server's message, or with an `AbortError`. */
export function request<R extends Route>(route: R, params: Params = {}, abort?: AbortSignal) {
  return getJson<Answer<R>>(queryUrl(route, params), abort);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export interface Query<T> {
  /** While `loading`, the previous answer for the same run and route, so that views do not blink. */
  data: T | undefined;
  error: string | undefined;
  loading: boolean;
}

/** Asks again when the parameters, run, step, rank or the run's files change. `null`: do not ask. */
export function useQuery<R extends Route>(route: R, params: Params | null = {}): Query<Answer<R>> {
  type T = Answer<R>;
  const url = params && queryUrl(route, params);
  const subject = `${route} ${run.value}`;
  const question = questionOf(url);
  const [answer, setAnswer] = useState<{
    subject: string;
    question: string;
    data?: T;
    error?: string;
  }>();

  useEffect(() => {
    if (url === null) return setAnswer(undefined);
    const abort = new AbortController();
    const settle = (result: { data?: T; error?: string }) => {
      if (!abort.signal.aborted) setAnswer({ subject, question, ...result });
    };
    getJson<T>(url, abort.signal).then(
      (data) => settle({ data }),
      (error) => settle({ error: messageOf(error) }),
    );
    return () => abort.abort();
  }, [question]);

  const current = answer?.question === question;
  return {
    data: url !== null && answer?.subject === subject ? answer.data : undefined,
    error: current ? answer.error : undefined,
    loading: url !== null && !current,
  };
}
