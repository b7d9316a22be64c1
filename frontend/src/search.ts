/** What a search means in every view. `opclock.model.search` does the same on the server. */

/**
 * The words in lower case. Text in double quotes is one word. An ellipsis separates words, so that
 * a shortened name finds the whole one.
 */
export function searchWords(search: string): string[] {
  const found = search.toLowerCase().matchAll(/"([^"]+)"|[^\s…]+/g);
  return [...found].map(([word, quoted]) => quoted ?? word);
}

/** Whether each word occurs in one of the texts. */
export function holdsWords(words: string[], texts: unknown[]): boolean {
  const text = texts.join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}
