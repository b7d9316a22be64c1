import { batch } from "@preact/signals";
import type { RunInfo } from "../../answers";
import { useQuery } from "../../api";
import { Checkbox } from "../../components/controls";
import { GroupingPicker } from "../../components/GroupingPicker";
import { Estimate, Legend } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { Section } from "../../components/report/Report";
import { Loading } from "../../components/states";
import { COPIES } from "../../copies";
import { perStep, selection, tab, urlChoice } from "../../state";
import { PrefetchTag } from "../operators/PrefetchTag";
import { sumOverRanks } from "../operators/ranks";
import { partsOf, type OperatorRow } from "../operators/rows";
import * as table from "../operators/settings";

const CHOICES = ["node", "scope", "type"] as const;
const chosen = urlChoice("largest", ["", ...CHOICES]);
const { hostOnly, HOST } = table;

const SHOWN = ["name", "forward_ns", "backward_ns", "total_ns", "share"];
const ROWS = 8;
/** Enough layers to fill the rows after the wrappers among them are dropped. */
const LAYERS_FETCHED = 40;
const NEARLY_ALL = 0.95;
const LEGEND = [
  { color: "host", label: "Host self" },
  { color: "device", label: "Device busy" },
  COPIES.h2d,
  COPIES.d2h,
  COPIES.other,
] as const;

/** Leaves out a layer whose time is nearly all in one sublayer, whose path names it anyway. */
function withoutWrappers(layers: OperatorRow[]): OperatorRow[] {
  const isWrapper = ({ key, total_ns }: OperatorRow) =>
    layers.some(
      (inner) => inner.key.startsWith(`${key}/`) && inner.total_ns > NEARLY_ALL * total_ns,
    );
  return layers.filter((layer) => layer.by !== "scope" || !isWrapper(layer));
}

/** The head of the operator table. A model in training opens by layer, where both passes show. */
export function Largest({ info }: { info: RunInfo }) {
  const by = chosen.value || (info.trains_layers ? "scope" : "node");
  const nested = by === "scope";
  const params = { by, nested, per_step: perStep.value, limit: nested ? LAYERS_FETCHED : ROWS };
  const everywhere = useQuery("ops", params);
  const devices = everywhere.data?.devices ?? [];
  const isMixed = devices.length > 1 && devices.includes(HOST);
  const device = isMixed && hostOnly.value ? HOST : "";
  const onHost = useQuery("ops", device ? { ...params, device } : null);
  const { data, error } = device && (onHost.data ?? onHost.error) ? onHost : everywhere;

  const rows = withoutWrappers(data?.rows ?? []).slice(0, ROWS);
  const fields = rows[0]?.by === "scope" ? SHOWN : SHOWN.filter((it) => !it.endsWith("ward_ns"));
  const used = new Set(rows.flatMap((row) => partsOf(row).flatMap(([it, ns]) => (ns ? it : []))));
  const showAll = () =>
    batch(() => {
      table.showAllRows();
      table.grouping.value = by;
      table.device.value = device;
      tab.value = "operators";
    });
  return (
    <Section
      title={by === "scope" ? "The slowest layers" : "The slowest operators"}
      note={
        error ??
        [nested && "Each with its sublayers, so the shares overlap.", sumOverRanks(info)]
          .filter(Boolean)
          .join(" ")
      }
      controls={
        <>
          {isMixed && (
            <Checkbox
              label="On the CPU only"
              title="What stayed on the host. Shares are then of these rows"
              value={hostOnly.value}
              onChange={(value) => (hostOnly.value = value)}
            />
          )}
          <GroupingPicker choices={CHOICES} value={by} onChange={(it) => (chosen.value = it)} />
        </>
      }
    >
      <div class="largest">
        {!data && !error && <Loading />}
        <PlainTable<OperatorRow>
          label="The largest rows of the operator table"
          columns={fields.flatMap((field) => data?.columns.find((it) => it.field === field) ?? [])}
          rows={rows}
          cells={{
            name: (row) => (
              <span class="named">
                <button
                  type="button"
                  class="link operator-link"
                  onClick={() => (selection.value = { by: row.by, key: row.key })}
                >
                  <Name name={row.key} />
                </button>
                <PrefetchTag row={row} />
              </span>
            ),
            total_ns: (row, formatted) => (
              <WithBar parts={partsOf(row)} whole={data?.maxima.total_ns ?? 0}>
                {row.estimated && <Estimate />}
                {formatted}
              </WithBar>
            ),
          }}
        />
        <Legend items={LEGEND.filter(({ color }) => used.has(color))}>
          {data && data.count > rows.length && (
            <button type="button" class="link largest-all" onClick={showAll}>
              All in the table
            </button>
          )}
        </Legend>
      </div>
    </Section>
  );
}
