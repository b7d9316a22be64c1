/** The part of a name that says most in the room that a bar has. */

const CPP_PREFIX = /^(void )?((\w+|\(anonymous namespace\))::)*/;
const PATH = /^[^\s<(]+\/[^\s<(/]+$/;

export function fitLabel(name: string, characters: number): string {
  if (name.length <= characters) return name;
  if (characters < 3) return "";
  if (!PATH.test(name)) return cutEnd(name.replace(CPP_PREFIX, ""), characters);
  // A scoped name ends with what the operator is, and the layer just before.
  const slash = name.indexOf("/", name.length - characters + 1);
  if (slash >= 0) return `…${name.slice(slash)}`;
  return cutEnd(name.slice(name.lastIndexOf("/") + 1), characters);
}

function cutEnd(text: string, characters: number): string {
  return text.length <= characters ? text : `${text.slice(0, characters - 1)}…`;
}
