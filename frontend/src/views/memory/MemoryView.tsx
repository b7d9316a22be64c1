/** A device's memory over time, and what is live at the peak or at a chosen instant. */
import { useState } from "preact/hooks";
import type { Answer } from "../../answers";
import { offline, useQuery } from "../../api";
import { Button, Segmented, Select } from "../../components/controls";
import { Estimate } from "../../components/marks";
import { Name } from "../../components/Name";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { OperatorLink, Report, Section, Stack } from "../../components/report/Report";
import { Empty, Failed, Loading } from "../../components/states";
import { formatBytes, formatCount, formatTime, withUnitsJoined } from "../../format";
import { rank, run, step, urlChoice, urlParam, warmUp } from "../../state";
import { Chart } from "./Chart";
import "./memory.css";

type Memory = Answer<"memory">;
type MemoryChart = Answer<"memory_chart">;
type Row = Memory["rows"][number];
type Plan = NonNullable<Memory["checkpointing"]>;

const by = urlChoice("memoryBy", ["operator", "layer", "role", "source", "phase"]);
/** Empty: the fullest accelerator. */
const device = urlParam("memoryDevice", "", "push");

const MOST_ROWS = 200;
const MOST_LAYERS = 12;

export function MemoryView() {
  // An instant belongs to one choice of run, steps and rank.
  return (
    <DeviceMemory key={[run.value, step.value, rank.value, warmUp.value, device.value].join()} />
  );
}

function DeviceMemory() {
  const [instant, setInstant] = useState<number | null>(null);
  const params = { device: device.value || null };
  const chart = useQuery("memory_chart", params);
  const grouping = chart.data?.groupings.includes(by.value) ? by.value : "operator";
  const { data, error } = useQuery(
    "memory",
    chart.data ? { ...params, by: grouping, at_ns: instant } : null,
  );
  if (device.value && (chart.error ?? error ?? (data && !data.device))) {
    return (
      <Empty title={`No memory of ${device.value} to show here`}>
        <Button onClick={() => (device.value = "")}>Show the fullest device</Button>
      </Empty>
    );
  }
  if (chart.error ?? error) return <Failed error={(chart.error ?? error)!} />;
  if (!chart.data || !data) return <Loading />;
  const programs = data.programs.length > 0 && (
    <Section wide title="Compiled programs" note="What XLA set aside for each when compiling it.">
      <PlainTable<Memory["programs"][number]>
        label="Compiled programs"
        columns={chart.data.program_columns}
        rows={data.programs.slice(0, MOST_ROWS)}
        cells={{ name: ({ name }) => <Name name={name} /> }}
      />
    </Section>
  );
  if (data.at_ns === null) {
    return (
      <Report label="Memory">
        {programs}
        <Section wide title="No curve">
          <p>{data.notes.join(" ")}</p>
        </Section>
      </Report>
    );
  }
  const devices = [...new Set(data.devices.map((peak) => peak.device))];
  return (
    <Report label="Memory">
      <Section
        wide
        title={`Peak: ${formatBytes(data.peak_bytes)} on ${data.device}`}
        controls={
          devices.length > 1 && (
            <Select
              label="Device"
              value={data.device}
              options={devices.map((name) => ({ value: name, label: name }))}
              onChange={(name) => (device.value = name === devices[0] ? "" : (name ?? ""))}
            />
          )
        }
      >
        <p>{withUnitsJoined(data.notes.join(" "))}</p>
        <Chart chart={chart.data} instant={data.at_ns} onPick={offline ? null : setInstant} />
      </Section>
      <Section
        title={`Live at ${instant === null ? "the peak" : formatTime(data.at_ns)}: ${formatBytes(data.live_bytes)}`}
        wide={!data.findings.length && !data.checkpointing}
        controls={
          <>
            {instant !== null && <Button onClick={() => setInstant(null)}>Back to the peak</Button>}
            <Segmented<typeof by.value>
              label="By"
              value={grouping}
              options={chart.data.groupings.map((value) => ({
                value,
                label: value[0]!.toUpperCase() + value.slice(1),
              }))}
              onChange={(value) => (by.value = value)}
            />
          </>
        }
      >
        <LiveTable data={data} />
      </Section>
      <Stack>
        {data.findings.map(({ code, title, evidence, advice }) => (
          <Section key={code} title={title} note={withUnitsJoined(evidence)}>
            <p data-code={code}>{advice}</p>
          </Section>
        ))}
        {data.checkpointing && <Checkpointing plan={data.checkpointing} chart={chart.data} />}
      </Stack>
      {programs}
    </Report>
  );
}

function LiveTable({ data }: { data: Memory }) {
  const largest = data.rows[0]?.live_bytes ?? 0;
  const more = data.rows.length - MOST_ROWS;
  return (
    <>
      <PlainTable<Row>
        label="Live memory"
        columns={data.columns}
        rows={data.rows.slice(0, MOST_ROWS)}
        cells={{
          name: ({ name, key }) => (key ? <OperatorLink operator={key} /> : <Name name={name} />),
          live_bytes: ({ live_bytes, blocks }, formatted) => (
            <WithBar
              parts={[[blocks ? "host" : "waiting", Math.max(live_bytes, 0)]]}
              whole={largest}
            >
              {formatted}
            </WithBar>
          ),
        }}
      />
      {more > 0 && (
        <p class="muted">
          {formatCount(more)} smaller rows are left out. <code>opclock memory</code> lists all.
        </p>
      )}
    </>
  );
}

function Checkpointing({ plan, chart }: { plan: Plan; chart: MemoryChart }) {
  const more = plan.layers.length - MOST_LAYERS;
  return (
    <Section
      title="Layers to checkpoint"
      note={
        <>
          The most memory for the least time first. Together they lower the peak by <Estimate />
          {formatBytes(plan.saved_bytes)}, since each one's activations return while it is
          recomputed.
        </>
      }
    >
      <PlainTable<Plan["layers"][number]>
        label="Layers to checkpoint"
        columns={chart.checkpoint_columns}
        rows={plan.layers.slice(0, MOST_LAYERS)}
        cells={{ name: ({ name }) => <Name name={name} /> }}
      />
      {more > 0 && <p class="muted">And {formatCount(more)} more.</p>}
    </Section>
  );
}
