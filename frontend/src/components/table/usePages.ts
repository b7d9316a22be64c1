import { useEffect, useState } from "preact/hooks";
import { getJson, messageOf, queryUrl, questionOf, type Params } from "../../api";
import { run } from "../../state";

const PAGE_SIZE = 200;

export interface Page<Row> {
  rows: Row[];
  /** Of all pages. */
  count: number;
}

export interface Pages<P extends Page<unknown>> {
  /** Any one page, for what all have in common. While `loading`, it answers the last question. */
  head: P | undefined;
  rowAt: (index: number) => P["rows"][number] | undefined;
  loading: boolean;
  error: string | undefined;
}

/** Fetches the pages that hold the rows from `first` to `last`, of a route with offset and limit. */
export function usePages<P extends Page<unknown>>(
  route: string,
  params: Params,
  first: number,
  last: number,
): Pages<P> {
  const question = questionOf(queryUrl(route, params));
  const [held, setHeld] = useState({ question: "", run: "", pages: new Map<number, P>() });
  const [failure, setFailure] = useState<{ question: string; error: string }>();
  const firstPage = Math.floor(first / PAGE_SIZE);
  const lastPage = Math.floor(last / PAGE_SIZE);

  useEffect(() => {
    const abort = new AbortController();
    const pages = new Map(held.question === question ? held.pages : []);
    const missing = [];
    for (let page = firstPage; page <= lastPage; page++) if (!pages.has(page)) missing.push(page);
    if (!missing.length) return;
    const fetchPage = async (page: number) => {
      const paging = { offset: page * PAGE_SIZE, limit: PAGE_SIZE };
      pages.set(page, await getJson<P>(queryUrl(route, { ...params, ...paging }), abort.signal));
    };
    Promise.all(missing.map(fetchPage)).then(
      () => {
        if (abort.signal.aborted) return;
        setHeld({ question, run: run.peek(), pages });
        setFailure(undefined);
      },
      (error) => abort.signal.aborted || setFailure({ question, error: messageOf(error) }),
    );
    return () => abort.abort();
  }, [question, firstPage, lastPage]);

  const pages = held.run === run.value ? held.pages : undefined;
  return {
    head: pages?.values().next().value,
    rowAt: (index) => pages?.get(Math.floor(index / PAGE_SIZE))?.rows[index % PAGE_SIZE],
    loading: held.question !== question,
    error: failure?.question === question ? failure.error : undefined,
  };
}
