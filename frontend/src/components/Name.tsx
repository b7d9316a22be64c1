import { shorten } from "../format";
import "./Name.css";

/** A name on one line. Where room is short, a path loses its start and any other name its end. */
export function Name({ name }: { name: string }) {
  const [, scope, leaf = name] = /^([^\s<(]*\/)(.+)$/s.exec(name) ?? [];
  return (
    <span class="name" title={shorten(name, 400)}>
      {scope && (
        <span class="name-scope">
          <bdi>{shorten(scope, 300)}</bdi>
        </span>
      )}
      <span class="name-leaf">{shorten(leaf, 300)}</span>
    </span>
  );
}
