/** The changes that are being tried, each factor with a slider. */
import { Button, Checkbox } from "../../components/controls";
import { Name } from "../../components/Name";
import { Section } from "../../components/report/Report";
import { formatCount, shorten } from "../../format";
import { selection } from "../../state";
import {
  namedChanges,
  scaledWork,
  setFactor,
  setNamed,
  setScenario,
  titleOf,
  tryFaster,
  type Scaled,
} from "./scenario";

const FACTORS = [
  0, 0.05, 0.1, 0.2, 0.25, 0.33, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 2, 3, 4,
];

export function Changes({ offered }: { offered: readonly string[] }) {
  const [scaled, named] = [scaledWork(), namedChanges()];
  const picked = selection.value?.key ? `${selection.value.by}:${selection.value.key}` : null;
  const any = scaled.length + named.length > 0;
  return (
    <Section
      wide
      title="What if"
      note={!any && "Click a row at the left, or select anything in the table, graph or timeline."}
      controls={
        <>
          {picked && !scaled.some(({ what }) => what === picked) && (
            <Button onClick={() => tryFaster(picked)}>Add {shorten(titleOf(picked), 40)}</Button>
          )}
          {any && <Button onClick={() => setScenario([], [])}>Clear</Button>}
        </>
      }
    >
      <div class="whatif-factors">
        {scaled.map((work) => (
          <Factor key={work.what} {...work} />
        ))}
      </div>
      <div class="whatif-named">
        {[...new Set([...offered, ...named])].map((name) => (
          <Checkbox
            key={name}
            label={titleOf(name)}
            value={named.includes(name)}
            onChange={(chosen) => setNamed(name, chosen)}
          />
        ))}
      </div>
    </Section>
  );
}

function Factor({ what, factor }: Scaled) {
  const title = titleOf(what);
  const distances = FACTORS.map((stop) => Math.abs(stop - factor));
  return (
    <>
      <Name name={title} />
      <input
        type="range"
        min={0}
        max={FACTORS.length - 1}
        value={distances.indexOf(Math.min(...distances))}
        aria-label={`Factor of ${title}`}
        aria-valuetext={inWords(factor)}
        onInput={(event) => setFactor(what, FACTORS[event.currentTarget.valueAsNumber]!)}
      />
      <span>{inWords(factor)}</span>
      <Button label={`Remove ${title}`} onClick={() => setFactor(what, null)}>
        ×
      </Button>
    </>
  );
}

function inWords(factor: number): string {
  if (factor === 0) return "takes no time";
  return factor === 1 ? "as measured" : `takes ${formatCount(factor)}× as long`;
}
