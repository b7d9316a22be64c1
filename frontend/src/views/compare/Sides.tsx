/** Chooses the runs of each side. */
import type { Signal } from "@preact/signals";
import { Button, Select, Toolbar } from "../../components/controls";
import { shorten } from "../../format";
import { usePoll } from "../../shell/usePoll";
import type { RunList } from "../../shell/NoRuns";
import { run } from "../../state";
import { baseRuns, namesIn, newRuns } from "./settings";

const LONGEST_NAME = 36;

export function Sides() {
  const taken = [run.value, ...namesIn(baseRuns), ...namesIn(newRuns)];
  const all = usePoll<RunList>("runs").data?.runs.map(({ name }) => name) ?? [];
  const free = all.filter((name) => !taken.includes(name));
  return (
    <Toolbar>
      <Side title="Base" side={baseRuns} free={free} />
      <Side title="New" side={newRuns} free={free} fixed={run.value} />
    </Toolbar>
  );
}

function Side(props: { title: string; side: Signal<string>; free: string[]; fixed?: string }) {
  const { title, side, free, fixed } = props;
  const chosen = namesIn(side);
  const keep = (names: string[]) => (side.value = names.join("\n"));
  const folders = new Map<string, string[]>();
  for (const name of free) {
    const folder = name.slice(0, name.lastIndexOf("/") + 1);
    if (folder) folders.set(folder, [...(folders.get(folder) ?? []), name]);
  }
  const none: string[] = [];
  const options = [
    { value: none, label: chosen.length || fixed ? "Add a repeat…" : "Choose a run…" },
    ...free.map((name) => ({ value: [name], label: shorten(name, 100) })),
    ...[...folders]
      .filter(([, names]) => names.length > 1)
      .map(([folder, names]) => ({ value: names, label: `All ${names.length} in ${folder}` })),
  ];
  return (
    <div class="compare-side" role="group" aria-label={`${title} runs`}>
      <Select
        key={side.value}
        label={title}
        value={none}
        options={options}
        onChange={(names) => keep([...chosen, ...names])}
      />
      {fixed && (
        <span class="compare-run" title="The run on screen. Choose another at the top.">
          {shorten(fixed, LONGEST_NAME)}
        </span>
      )}
      {chosen.map((name) => (
        <Button
          key={name}
          label={`Remove ${name}`}
          onClick={() => keep(chosen.filter((other) => other !== name))}
        >
          {shorten(name, LONGEST_NAME)} ×
        </Button>
      ))}
    </div>
  );
}
