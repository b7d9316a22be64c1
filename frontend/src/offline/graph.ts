/** The graph, which comes with all its groups open, and is closed up here. */
import type { ReportParts } from "../answers";
import type { NodeFacts } from "../details/types";
import type { Box, Link, Picture } from "../views/graph/picture";
import { contents, part, remark } from "./contents";
import { covers, type Question } from "./question";

/** Its lists, and those of `Pictures`, have an entry for each node. */
type Nodes = ReportParts["Nodes"];

type Pictures = ReportParts["Pictures"];

const MOST_MATCHES = 200;

export async function nodeFacts(key: string): Promise<NodeFacts | null> {
  const nodes = await part<Nodes>(contents.nodes);
  const [node] = selectedNodes(nodes, "node", key);
  return node === undefined ? null : nodes.facts[node]!;
}

export async function graph(question: Question): Promise<Picture> {
  const nodes = await part<Nodes>(contents.nodes);
  const { by_detail, times, critical } = await part<Pictures>(question.choice().pictures);
  const detail = question.text("detail") ?? "main";
  const [whole, { first_view, owner, shown }] = [by_detail[detail]!, nodes.outlines[detail]!];
  const byId = new Map(whole.boxes.map((box) => [box.id, box]));
  /** The boxes around a node, from the outside in. */
  const pathTo = (node: number) => {
    const path = [byId.get(owner[node]!)!];
    while (path[0]!.parent !== null) path.unshift(whole.boxes[path[0]!.parent]!);
    return path;
  };
  const counted = (some: number[]) => {
    const counts = new Map<Box, number>();
    for (const box of some.flatMap(pathTo)) counts.set(box, (counts.get(box) ?? 0) + 1);
    return counts;
  };
  const slowest = (some: number[]) => some.toSorted((a, b) => times[b]! - times[a]! || a - b);

  const [by, words, every] = [question.text("by"), question.words(), [...nodes.keys.keys()]];
  const selected = slowest(by ? selectedNodes(nodes, by, question.text("key") ?? "") : []);
  const found = every.filter((node) => {
    if (!words.length) return question.flag("critical") && critical[node];
    const text = `${nodes.keys[node]} ${nodes.texts[node]}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });

  const target = selected.find((node) => shown[node]) ?? selected[0];
  const path = target === undefined ? [] : pathTo(target).slice(1);
  if (by === "scope") {
    const chosen = new Set(selected);
    const others = counted(every.filter((node) => shown[node] && !chosen.has(node)));
    path.length = path.findIndex((box) => !others.has(box)) + 1 || path.length;
  }
  const open = new Set(question.list("open").length ? question.list("open") : first_view);
  if (question.flag("reveal")) {
    for (const box of path.slice(0, -1)) open.add(box.id);
    if (target !== undefined && !shown[target])
      remark.value = "That node is folded away in its group. “Nodes: All” draws it.";
  }
  if ([...open].some((id) => byId.get(id)?.open === false))
    remark.value = "This report has no room for the inside of that group.";
  return {
    ...whole,
    ...closedUp(whole, open, counted(selected), counted(found)),
    focus: (path.find((box) => !box.open || !open.has(box.id)) ?? path.at(-1))?.id ?? null,
    matches: slowest(found)
      .slice(0, MOST_MATCHES)
      .map((node) => nodes.keys[node]!),
  };
}

function selectedNodes({ groups, keys }: Nodes, by: string, key: string): number[] {
  const members = Object.entries(groups[by] ?? {}).filter(([group]) => covers(by, key, group));
  if (members.length) return [...new Set(members.flatMap(([, nodes]) => nodes))];
  return by === "node" && keys.includes(key) ? [keys.indexOf(key)] : [];
}

function closedUp(
  whole: Picture,
  open: Set<string>,
  selected: Map<Box, number>,
  found: Map<Box, number>,
): Pick<Picture, "boxes" | "links"> {
  const boxes: Box[] = [];
  /** For each box of the whole: where it is drawn, or the closed group around it. */
  const drawnAs: number[] = [];
  for (const box of whole.boxes) {
    const parent = box.parent === null ? null : drawnAs[box.parent]!;
    if (parent !== null && !boxes[parent]!.open) {
      drawnAs.push(parent);
      continue;
    }
    drawnAs.push(boxes.length);
    boxes.push({
      ...box,
      ...(parent !== null && !open.has(box.id) && { open: false, folded: 0, folded_ns: 0 }),
      ...{ parent, selected: selected.get(box) ?? 0, found: found.get(box) ?? 0 },
    });
  }
  const links = new Map<string, Link>();
  for (const link of whole.links) {
    const [source, target] = [drawnAs[link.source]!, drawnAs[link.target]!];
    if (source === target) continue;
    const name = `${source} ${target} ${link.crossing}`;
    const { control = true, copies = [] } = links.get(name) ?? {};
    links.set(name, {
      ...{ source, target, crossing: link.crossing, control: control && link.control },
      copies: [...new Map([...copies, ...link.copies])],
    });
  }
  const inOrder = [...links.values()].sort((a, b) => a.source - b.source || a.target - b.target);
  return { boxes, links: inOrder };
}
