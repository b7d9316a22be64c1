/** The kernels that ran on the devices, by name or by kind. */
import { batch } from "@preact/signals";
import { offline, queryUrl, useQuery } from "../../api";
import { SearchBox, Segmented, Spacer, Toolbar } from "../../components/controls";
import { AnswerTable } from "../../components/table/AnswerTable";
import { plural } from "../../format";
import { perStep, run, urlChoice, urlParam } from "../../state";
import { sumOverRanks } from "../operators/ranks";
import type { ViewProps } from "../view";
import { ChosenKernel, type Row } from "./ChosenKernel";
import "./kernels.css";

const by = urlChoice("kernelsBy", ["name", "kind"]);
const search = urlParam("kernelsFind", "", "typing");
/** The short name of the chosen row. */
const chosen = urlParam("kernel", "");

const WIDTHS = { kind: 108, calls: 76, share: 76, mean_ns: 84, matrix_units: 104, block: 90 };

export function KernelsView({ info }: ViewProps) {
  const params = { by: by.value, per_step: perStep.value };
  const query = useQuery("kernels", params);
  const rows = query.data?.rows ?? [];
  const isChosen = (row: Row) => row.short_name === chosen.value;
  const row = rows.find(isChosen);
  const listKernels = (kind: string) =>
    batch(() => {
      by.value = "name";
      search.value = kind;
    });
  return (
    <>
      <Toolbar>
        <Segmented<typeof by.value>
          label="By"
          value={by.value}
          options={[
            { value: "name", label: "Name" },
            { value: "kind", label: "Kind" },
          ]}
          onChange={(value) => (by.value = value)}
        />
        <SearchBox
          label="Search kernels, operators"
          value={search.value}
          onChange={(text) => (search.value = text)}
        />
        <Spacer />
        <span class="muted">{sumOverRanks(info)}</span>
        {query.data && !search.value && <span class="muted">{plural(rows.length, "row")}</span>}
        {!offline && (
          <a
            class="button"
            href={queryUrl("kernels.csv", { ...params, search: search.value })}
            download={`${run.value.replace(/^\.$/, "run")}-kernels-by-${by.value}.csv`}
            title="Download every row that matches, with whole names and times in nanoseconds"
          >
            CSV
          </a>
        )}
      </Toolbar>
      <AnswerTable<Row>
        label="Kernels"
        query={query}
        search={search.value}
        searched={["name", "short_name", "demangled_name", "kind", "operator_types"]}
        widths={{ ...WIDTHS, short_name: by.value === "name" ? 440 : 160, grid: 110 }}
        isSelected={isChosen}
        onSelect={({ short_name }) => (chosen.value = short_name)}
      />
      {row && (
        <ChosenKernel
          row={row}
          onList={by.value === "kind" ? () => listKernels(row.name) : undefined}
          onClose={() => (chosen.value = "")}
        />
      )}
    </>
  );
}
