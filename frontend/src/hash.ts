/**
 * TensorBoard's URL fragment: `#opclock&p.opclock.run=train&other=1`.
 * The first part names the tab, and the keys that start with `p.<plugin>.` are that plugin's.
 */
const PREFIX = "p.opclock.";

export function readHash(hash: string): Map<string, string> {
  const values = new Map<string, string>();
  for (const [key, value] of new URLSearchParams(hash.replace(/^#/, ""))) {
    if (key.startsWith(PREFIX)) values.set(key.slice(PREFIX.length), value);
  }
  return values;
}

/** Replaces opclock's keys and leaves the rest as it is. */
export function writeHash(hash: string, values: Map<string, string>): string {
  const [tab = "", ...rest] = hash.replace(/^#/, "").split("&");
  const ours = [...values].map(([key, value]) => `${PREFIX}${key}=${encodeURIComponent(value)}`);
  return `#${[tab, ...rest.filter((part) => !part.startsWith(PREFIX)), ...ours].join("&")}`;
}
