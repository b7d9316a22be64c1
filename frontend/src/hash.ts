/**
 * TensorBoard's URL fragment: `#opclock&p.opclock.run=train&other=1`.
 * The first part names the tab, and the keys that start with `p.<plugin>.` are that plugin's.
 */
const PREFIX = "p.opclock.";

/** Older links hold one search for two views. It goes to the one that the link opens, or to both. */
const SHARED_SEARCH = "find";
const OWN_SEARCHES = new Map([
  ["graph", "graphFind"],
  ["timeline", "timelineFind"],
]);

export function readHash(hash: string): Map<string, string> {
  const values = new Map<string, string>();
  for (const [key, value] of new URLSearchParams(hash.replace(/^#/, ""))) {
    if (key.startsWith(PREFIX)) values.set(key.slice(PREFIX.length), value);
  }
  const search = values.get(SHARED_SEARCH);
  if (search !== undefined) {
    const opened = OWN_SEARCHES.get(values.get("tab") ?? "");
    for (const key of opened ? [opened] : OWN_SEARCHES.values()) values.set(key, search);
    values.delete(SHARED_SEARCH);
  }
  return values;
}

/** Replaces opclock's keys and leaves the rest as it is. */
export function writeHash(hash: string, values: Map<string, string>): string {
  const [tab = "", ...rest] = hash.replace(/^#/, "").split("&");
  const ours = [...values].map(([key, value]) => `${PREFIX}${key}=${encodeURIComponent(value)}`);
  return `#${[tab, ...rest.filter((part) => !part.startsWith(PREFIX)), ...ours].join("&")}`;
}
