/** Cuts links into the pieces that each open group lays out, and drops those that only clutter. */
import type { Crossing } from "./picture";

export interface Wire {
  source: number;
  target: number;
  crossing: Crossing | null;
}

/** In place of a child: the group's own top or bottom edge. */
export const BORDER = -1;

/** The links that take one way through one group. */
export interface Bundle {
  from: number;
  to: number;
  crossing: Crossing | null;
  links: number[];
}

/** A box with more neighbours keeps only the edges that no longer path implies. */
const HUB = 4;
const MOST_STUBS = 6;
const SMALL_GROUP = 2;

/** By open group. `lost` gets the links that are not drawn all the way. */
export function bundlesOf(
  parents: readonly (number | null)[],
  links: readonly Wire[],
  lost: Set<number>,
): Map<number, Bundle[]> {
  const groups = new Map<number, Map<string, Bundle>>();
  links.forEach(({ source, target, crossing }, link) => {
    const add = (from: number, to: number) => {
      const group = parents[from === BORDER ? to : from]!;
      const bundles = groups.get(group) ?? new Map<string, Bundle>();
      const key = `${from} ${to} ${crossing}`;
      const bundle = bundles.get(key) ?? { from, to, crossing, links: [] };
      bundle.links.push(link);
      groups.set(group, bundles.set(key, bundle));
    };
    // Boxes are numbered level by level, so the later of two is never the shallower.
    let [from, to] = [source, target];
    while (parents[from] !== parents[to]) {
      if (from > to) {
        add(from, BORDER);
        from = parents[from]!;
      } else {
        add(BORDER, to);
        to = parents[to]!;
      }
    }
    add(from, to);
  });
  const kept = new Map<number, Bundle[]>();
  for (const [group, bundles] of groups) {
    const all = [...bundles.values()];
    const isClutter = clutterIn(all);
    for (const link of all.filter(isClutter).flatMap((bundle) => bundle.links)) lost.add(link);
    kept.set(
      group,
      all.filter((bundle) => !isClutter(bundle)),
    );
  }
  return kept;
}

function clutterIn(bundles: readonly Bundle[]): (bundle: Bundle) => boolean {
  const inner = bundles.filter(({ from, to }) => from !== BORDER && to !== BORDER);
  const degree = new Map<number, number>();
  const next = new Map<number, number[]>();
  for (const { from, to } of inner) {
    for (const end of [from, to]) degree.set(end, (degree.get(end) ?? 0) + 1);
    if (from < to) next.set(from, [...(next.get(from) ?? []), to]);
  }
  const reach = new Map<number, Set<number>>();
  for (const from of [...next.keys()].sort((a, b) => b - a)) {
    reach.set(from, new Set(next.get(from)!.flatMap((to) => [to, ...(reach.get(to) ?? [])])));
  }
  const fed = new Set([...next.values()].flat());
  // In a small group every way in and out is drawn; in a large one, only those at its ends.
  const isSmall = inner.length <= SMALL_GROUP;
  const entries = bundles.filter(({ from, to }) => from === BORDER && (isSmall || !fed.has(to)));
  const exits = bundles.filter(({ from, to }) => to === BORDER && (isSmall || !next.has(from)));
  const stubs = new Set([entries, exits].filter((ends) => ends.length <= MOST_STUBS).flat());
  return (bundle) => {
    const { from, to } = bundle;
    if (bundle.crossing) return false;
    if (from === BORDER || to === BORDER) return !stubs.has(bundle);
    const atHub = degree.get(from)! > HUB || degree.get(to)! > HUB;
    return atHub && (next.get(from) ?? []).some((other) => reach.get(other)?.has(to));
  };
}
