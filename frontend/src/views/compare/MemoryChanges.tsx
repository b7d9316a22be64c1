/** How the peak memory and each layer's activations changed. */
import { Name } from "../../components/Name";
import { PlainTable } from "../../components/report/PlainTable";
import { Report, Section } from "../../components/report/Report";
import { Empty } from "../../components/states";
import type { Column } from "../../components/table/columns";
import { formatBytes, formatCount, withUnitsJoined } from "../../format";
import { signedShare } from "./marks";
import type { Comparison } from "./server";

type MemoryChange = NonNullable<Comparison["memory"]>;
type Row = MemoryChange["peak"];

const MOST_ROWS = 200;
const COLUMNS: Column[] = [
  { field: "name", title: "Layer", unit: "text", description: "" },
  { field: "base_bytes", title: "Base", unit: "bytes", description: "" },
  { field: "new_bytes", title: "New", unit: "bytes", description: "" },
  { field: "change_bytes", title: "Change", unit: "bytes", description: "" },
  { field: "change_share", title: "%", unit: "share", description: "" },
];

export function MemoryChanges({ memory }: { memory: MemoryChange | null }) {
  if (!memory) return <Empty title="Memory was not recorded on both sides" />;
  const more = memory.layers.length - MOST_ROWS;
  return (
    <Report label="Changes in memory">
      <Section wide title="Peak">
        <p>{withUnitsJoined(memory.summary)}</p>
      </Section>
      {memory.activations && (
        <Section
          wide
          title="Activations"
          note="What the forward pass has left live when the backward pass begins, in the layers where that changed."
        >
          <PlainTable<Row>
            label="Activations"
            columns={COLUMNS}
            rows={[memory.activations, ...memory.layers.slice(0, MOST_ROWS)]}
            cells={{
              name: (row) =>
                row === memory.activations ? <strong>{row.name}</strong> : <Name name={row.name} />,
              change_bytes: ({ change_bytes }) =>
                `${["-", "", "+"][Math.sign(change_bytes) + 1]}${formatBytes(Math.abs(change_bytes))}`,
              change_share: ({ change_share }) => signedShare(change_share),
            }}
          />
          {more > 0 && <p class="muted">{formatCount(more)} smaller changes are left out.</p>}
        </Section>
      )}
    </Report>
  );
}
