import { useQuery } from "../../api";
import { Segmented } from "../../components/controls";
import { Estimate, Legend } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { Section } from "../../components/report/Report";
import { TimeBar } from "../../components/TimeBar";
import { perStep, selection, urlChoice } from "../../state";
import { partsOf, type OperatorPage, type OperatorRow } from "../operators/rows";

const by = urlChoice("largest", ["node", "scope", "type"]);
const SHOWN = ["name", "forward_ns", "backward_ns", "total_ns", "share"];
const ROWS = 8;

/** The head of the operator table. */
export function Largest() {
  const { data } = useQuery<OperatorPage>("ops", {
    by: by.value,
    per_step: perStep.value,
    limit: ROWS,
  });
  const rows = data?.rows ?? [];
  const fields = rows[0]?.by === "scope" ? SHOWN : SHOWN.filter((it) => !it.endsWith("ward_ns"));
  const used = new Set(rows.flatMap((row) => partsOf(row).flatMap(([it, ns]) => (ns ? it : []))));
  return (
    <Section
      title="Where the operators’ time goes"
      controls={
        <Segmented<typeof by.value>
          label="By"
          value={by.value}
          options={[
            { value: "node", label: "Node" },
            { value: "scope", label: "Layer" },
            { value: "type", label: "Type" },
          ]}
          onChange={(value) => (by.value = value)}
        />
      }
    >
      <PlainTable<OperatorRow>
        label="The largest operators"
        columns={fields.flatMap((field) => data?.columns.find((it) => it.field === field) ?? [])}
        rows={rows}
        cells={{
          name: ({ by, key }) => (
            <button
              type="button"
              class="link operator-link"
              onClick={() => (selection.value = { by, key })}
            >
              <Name name={key} />
            </button>
          ),
          total_ns: (row, formatted) => (
            <>
              {row.estimated && <Estimate />}
              {formatted}
              <TimeBar parts={partsOf(row)} whole={data?.maxima.total_ns ?? 0} />
            </>
          ),
        }}
      />
      <Legend
        items={(
          [
            { color: "host", label: "Host self" },
            { color: "device", label: "Device busy" },
            { color: "otherCopy", label: "Copies" },
          ] as const
        ).filter(({ color }) => used.has(color))}
      />
    </Section>
  );
}
