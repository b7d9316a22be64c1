import type { Signal } from "@preact/signals";
import { offline, useQuery } from "../../api";
import { Spacer, Toolbar } from "../../components/controls";
import { GroupingPicker } from "../../components/GroupingPicker";
import { Estimate } from "../../components/marks";
import { AnswerTable } from "../../components/table/AnswerTable";
import { perStep, selection, urlChoice } from "../../state";
import { pointsOf, type Row } from "./geometry";
import { givenPeaks, peakBandwidth, peakFlops } from "./peaks";
import { Plot } from "./Plot";
import "./roofline.css";

const GROUPINGS = ["shape", "node", "type", "kind", "scope"] as const;
/** Empty: the server chooses what suits the run. */
const grouping = urlChoice("pointsBy", ["", ...GROUPINGS]);

export function RooflineView() {
  const params = { by: grouping.value || null, per_step: perStep.value, ...givenPeaks() };
  const query = useQuery("roofline", params);
  const { data } = query;
  const by = data?.by ?? (grouping.value || "shape");
  const points = data && !query.error ? pointsOf(data.rows) : [];
  const isSelected = ({ key }: Row) => selection.value?.by === by && selection.value.key === key;
  const onSelect = ({ key }: Row) => (selection.value = { by, key });
  return (
    <>
      <Toolbar>
        <GroupingPicker
          choices={GROUPINGS}
          value={by}
          onChange={(value) => (grouping.value = value)}
        />
        <Spacer />
        {!offline && <Peak label="Peak FLOP/s" example="989T" typed={peakFlops} />}
        {!offline && <Peak label="Bandwidth" example="3.35TB/s" typed={peakBandwidth} />}
      </Toolbar>
      {data && points.length > 0 && (
        <Plot points={points} roofs={data.roofs} isSelected={isSelected} onSelect={onSelect} />
      )}
      <AnswerTable<Row>
        label="Roofline"
        query={query}
        widths={{
          name: 370,
          precision: 88,
          calls: 68,
          bound: 84,
          flops_per_s: 128,
          saving_ns: 116,
        }}
        cells={{
          saving_ns: ({ saving_ns }, formatted) => (
            <>
              {saving_ns !== null && <Estimate />}
              {formatted}
            </>
          ),
        }}
        isSelected={isSelected}
        onSelect={onSelect}
      />
    </>
  );
}

function Peak({
  label,
  example,
  typed,
}: {
  label: string;
  example: string;
  typed: Signal<string>;
}) {
  return (
    <label class="field" title="Replaces the device’s own figure. Leave it empty to use that">
      <span>{label}</span>
      <input
        class="search roofline-peak"
        spellcheck={false}
        placeholder={`such as ${example}`}
        value={typed.value}
        onChange={(event) => (typed.value = event.currentTarget.value.trim())}
      />
    </label>
  );
}
