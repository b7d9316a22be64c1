/** Chooses the runs of each side. */
import type { Signal } from "@preact/signals";
import type { RunList } from "../../answers";
import { Button, Select, Toolbar } from "../../components/controls";
import { Empty, Loading } from "../../components/states";
import { shorten } from "../../format";
import { usePoll } from "../../shell/usePoll";
import { run } from "../../state";
import { baseRuns, namesIn, newRuns, openRunOrSwap } from "./settings";

const LONGEST_NAME = 36;
const MOST_OFFERED = 6;

function useFreeRuns(): RunList["runs"] | undefined {
  const taken = [run.value, ...namesIn(baseRuns), ...namesIn(newRuns)];
  return usePoll<RunList>("runs").data?.runs.filter(({ name }) => !taken.includes(name));
}

/** Offers the runs whose names begin most like this one's, and of those the newest first. */
export function ChooseBase() {
  const free = useFreeRuns();
  if (!free) return <Loading />;
  if (!free.length) {
    return (
      <Empty title="There is no other run to compare with">
        <p>
          Record the program again into another folder of the log directory. It will appear here.
        </p>
      </Empty>
    );
  }
  const likeness = (name: string) =>
    `${name}\n`.split("").findIndex((letter, at) => letter !== run.value[at]);
  const likely = free.toSorted(
    (a, b) => likeness(b.name) - likeness(a.name) || b.modified_s - a.modified_s,
  );
  return (
    <Empty title="Choose a base run to compare with">
      <div class="compare-offers">
        {likely.slice(0, MOST_OFFERED).map(({ name }) => (
          <Button key={name} onClick={() => (baseRuns.value = name)}>
            {shorten(name)}
          </Button>
        ))}
      </div>
      <p>
        The run on screen is the new side.{" "}
        {free.length > MOST_OFFERED && "Every run is in the list above. "}
        Add repeats to both sides to tell a small change from the noise between runs.
      </p>
    </Empty>
  );
}

export function Sides() {
  const free = useFreeRuns()?.map(({ name }) => name) ?? [];
  const base = namesIn(baseRuns).find((name) => name !== run.value);
  return (
    <Toolbar>
      <Side title="Base" side={baseRuns} free={free} />
      <Side title="New" side={newRuns} free={free} fixed={run.value} />
      {base !== undefined && (
        <Button title="Make the base the new side" onClick={() => openRunOrSwap(base)}>
          Swap
        </Button>
      )}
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
      <span class="muted">{title}</span>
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
      <Select
        key={side.value}
        label={title}
        value={none}
        options={options}
        onChange={(names) => keep([...chosen, ...names])}
      />
    </div>
  );
}
