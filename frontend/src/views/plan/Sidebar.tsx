/** The moves, the pins, and the model's inputs, each of which can be overridden. */
import { useEffect, useState } from "preact/hooks";
import type { RunList } from "../../answers";
import { getJson } from "../../api";
import { Select } from "../../components/controls";
import { Swatch } from "../../components/marks";
import { Name } from "../../components/Name";
import { formatCount, formatTime, plural, shorten } from "../../format";
import { run } from "../../state";
import { Estimated } from "./Estimated";
import { FIELDS, pin, pins } from "./settings";
import type { Basis, Plan } from "./types";

const MOST_MOVES = 5;
const INPUTS = [
  { setting: "speedup", label: "Device speed-up", example: "8, or 2..20" },
  { setting: "bandwidth", label: "Bandwidth", example: "12GB/s" },
  { setting: "latency", label: "Latency of a copy", example: "10us" },
  { setting: "call_cost", label: "Cost per call", example: "200us" },
  { setting: "supported", label: "Supported types", example: "Conv*, Relu" },
  { setting: "unsupported", label: "Unsupported", example: "Softmax" },
] as const;

export function Sidebar({ plan, onShow }: { plan?: Plan; onShow: (name: string) => void }) {
  const basis = plan?.basis ?? [];
  return (
    <aside class="plan-sidebar" aria-label="Moves and inputs">
      {plan && plan.moves.length > 0 && <Moves moves={plan.moves} onShow={onShow} />}
      {pins().length > 0 && <h3>Your pins</h3>}
      {pins().map(({ side, name }) => (
        <div key={name} class="plan-line">
          <Swatch color={side} />
          <Name name={name} />
          <span class="muted">on {side}</span>
          <button type="button" class="link" aria-label={`Unpin ${name}`} onClick={() => pin(name)}>
            Unpin
          </button>
        </div>
      ))}
      {plan?.cautions.map((caution) => (
        <p key={caution} class="plan-caution">
          {shorten(caution, 600)}
        </p>
      ))}
      <h3>What the plan rests on</h3>
      <OtherRun />
      {INPUTS.map(({ setting, label, example }) => (
        <div key={setting} class="plan-input">
          <label>
            {label}
            <input
              class="search"
              spellcheck={false}
              placeholder={`e.g. ${example}`}
              // Left to the browser while it is typed in, so that a redraw does not undo that.
              key={FIELDS[setting].value}
              defaultValue={FIELDS[setting].value}
              onChange={(event) => (FIELDS[setting].value = event.currentTarget.value.trim())}
            />
          </label>
          <Facts facts={basis.filter((it) => it.setting === setting)} />
        </div>
      ))}
      <Facts facts={basis.filter((it) => !it.setting)} />
    </aside>
  );
}

function Moves({ moves, onShow }: { moves: Plan["moves"]; onShow: (name: string) => void }) {
  const [all, setAll] = useState(false);
  return (
    <>
      <h3>Moves</h3>
      {moves.slice(0, all ? undefined : MOST_MOVES).map((move) => (
        <div key={move.name} class="plan-move">
          <div class="plan-line">
            <Swatch color={move.to} />
            <button type="button" class="link" onClick={() => onShow(move.name)}>
              <Name name={move.name} />
            </button>
            <span class="muted">to {move.to}</span>
          </div>
          <div class="muted" title={plural(move.nodes, "operator")}>
            {formatTime(move.time_ns)} → <Estimated time={move.moved_ns} />
          </div>
        </div>
      ))}
      {!all && moves.length > MOST_MOVES && (
        <button type="button" class="link" onClick={() => setAll(true)}>
          Show {formatCount(moves.length - MOST_MOVES)} smaller moves
        </button>
      )}
    </>
  );
}

function Facts({ facts }: { facts: Basis[] }) {
  const isNamed = facts.length > 1 || !facts[0]?.setting;
  return (
    <>
      {facts.map(({ name, value, source, how }) => (
        <div key={name} class="plan-fact">
          <span class={`plan-source plan-${source}`}>{source}</span>
          {isNamed && `${name}: `}
          {value}
          {how && <span class="muted"> ({how})</span>}
        </div>
      ))}
    </>
  );
}

function OtherRun() {
  const [names, setNames] = useState<string[]>([]);
  useEffect(() => {
    // If the runs cannot be listed, the page around this view says so.
    getJson<RunList>("runs").then(
      ({ runs }) => setNames(runs.map(({ name }) => name)),
      () => undefined,
    );
  }, []);
  const { other } = FIELDS;
  const choices = new Set(["", other.value, ...names.filter((name) => name !== run.value)]);
  return (
    <div class="plan-input" title="A run of the same model, with operators on the other side">
      <Select
        label="Second run"
        value={other.value}
        options={[...choices].map((value) => ({ value, label: shorten(value) || "None" }))}
        onChange={(value) => (other.value = value)}
      />
    </div>
  );
}
