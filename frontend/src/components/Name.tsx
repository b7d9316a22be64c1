import { shorten } from "../format";
import { shownName } from "../names";
import "./Name.css";

/**
 * A name on one line. Where room is short, a path loses its start and any other name its end.
 * A phase in brackets stays, since it is all that tells namesakes apart.
 */
export function Name({ name }: { name: string }) {
  const [, stem = "", phase] = /^(.*?)( \[[a-z]+\])?$/s.exec(shownName(name)) ?? [];
  const [, scope, leaf = stem] = /^([^\s<(]*\/)(.+)$/s.exec(stem) ?? [];
  return (
    <span class="name" title={shorten(name, 400)}>
      {scope && (
        <span class="name-scope">
          <bdi>{shorten(scope, 300)}</bdi>
        </span>
      )}
      <span class="name-leaf">
        <span>{shorten(leaf, 300)}</span>
        {phase && <span class="name-phase">{phase}</span>}
      </span>
    </span>
  );
}
