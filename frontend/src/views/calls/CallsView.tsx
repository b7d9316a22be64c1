import type { ComponentChildren } from "preact";
import type { Answer } from "../../answers";
import { useQuery } from "../../api";
import { Estimate } from "../../components/marks";
import { PlainTable, WithBar } from "../../components/report/PlainTable";
import { OperatorLink, Report, Section } from "../../components/report/Report";
import { SplitBar, type Share } from "../../components/report/SplitBar";
import { Empty, Failed, Loading } from "../../components/states";
import type { Column } from "../../components/table/columns";
import { TimeBar } from "../../components/TimeBar";
import { COPIES } from "../../copies";
import { formatTime, plural, shorten, withUnitsJoined } from "../../format";
import type { ViewProps } from "../view";

type Engine = Call["engines"][number];

type Call = Answer<"calls">["rows"][number];

const MOST_EXPLAINED = 12;
const INFERRED = "Only some executions were profiled; the rest are inferred";

export function CallsView({ info }: ViewProps) {
  const { data, error } = useQuery("calls");
  if (error) return <Failed error={error} />;
  if (!data) return <Loading />;
  const { rows, engines, columns, engine_columns } = data;
  if (!rows.length && !engines.length) {
    return (
      <Empty title="No offload calls in this run">
        <p>
          This view splits a host node that hands a compiled program to a device, such as a
          NeuronOp, an XLA launch or a TensorRT subgraph. This run has none.
        </p>
      </Empty>
    );
  }
  const inferred = (field: keyof Call) => (row: Call, formatted: ComponentChildren) => (
    <>
      {row.estimated && row[field] !== null && <Estimate reason={INFERRED} />}
      {formatted}
    </>
  );
  const copied = (field: keyof Call) => (row: Call, formatted: ComponentChildren) => (
    <>
      {info?.estimated_copies && row[field] !== null && (
        <Estimate reason="The durations of some of this run’s copies are estimated" />
      )}
      {formatted}
    </>
  );
  return (
    <Report label="Offload calls">
      {rows.length > 0 && (
        <Section
          wide
          title="Offload calls"
          note="Totals over all calls of each host node. The bars below are of one mean call."
        >
          <PlainTable
            label="Offload calls"
            columns={columns}
            rows={rows}
            cells={{
              name: (row) => <OperatorLink operator={row.key} />,
              executions: inferred("executions"),
              remainder_ns: inferred("remainder_ns"),
              h2d_busy_ns: copied("h2d_busy_ns"),
              d2h_busy_ns: copied("d2h_busy_ns"),
            }}
          />
        </Section>
      )}
      {rows.slice(0, MOST_EXPLAINED).map((call) => (
        <div key={call.key} class="section-wide report-row">
          <Section title={shorten(call.name, 120)}>
            <CallBar call={call} />
            <p>{withUnitsJoined(call.explanation)}</p>
          </Section>
          {call.engines.length > 0 && (
            <Section title="Engines during its executions">
              <Engines engines={call.engines} columns={engine_columns} />
            </Section>
          )}
        </div>
      ))}
      {engines.length > 0 && !rows.some((call) => call.engines.length) && (
        <Section
          title="Engines and streams"
          note={
            rows.length
              ? undefined
              : "No host node in this run hands a compiled program to a device."
          }
        >
          <Engines engines={engines} columns={engine_columns} />
        </Section>
      )}
    </Report>
  );
}

function CallBar({ call }: { call: Call }) {
  const { parts, calls, executions, execution_ns } = call;
  if (parts) {
    const mark = call.estimated ? "~" : "";
    const shares: Share[] = [
      { color: "h2d", name: COPIES.h2d.label, ns: parts.h2d_ns },
      { color: "device", name: `${mark}Execution`, ns: parts.device_ns },
      { color: "host", name: "CPU work in the program", ns: parts.inner_cpu_ns },
      { color: "d2h", name: COPIES.d2h.label, ns: parts.d2h_ns },
      { color: "waiting", name: `${mark}Remainder`, ns: parts.remainder_ns },
    ];
    return <SplitBar legend parts={shares.map((share) => ({ ...share, ns: share.ns / calls }))} />;
  }
  if (executions === null || execution_ns === null) return null;
  // The executions do not fit into the call, so the two are drawn one above the other.
  const [host, device] = [call.host_ns / calls, (executions * execution_ns) / calls];
  const whole = Math.max(host, device);
  return (
    <div class="bar-list">
      <span>The call</span>
      <TimeBar parts={[["waiting", host]]} whole={whole} />
      <span class="numeric">{formatTime(host)}</span>
      <span>{plural(executions / calls, "execution")}, end to end</span>
      <TimeBar parts={[["device", device]]} whole={whole} />
      <span class="numeric">
        {call.estimated && <Estimate reason={INFERRED} />}
        {formatTime(device)}
      </span>
    </div>
  );
}

function Engines({ engines, columns }: { engines: Engine[]; columns: Column[] }) {
  return (
    <PlainTable
      label="Utilisation of each engine"
      columns={columns.filter(
        ({ field }) => field !== "wait_ns" || engines.some((it) => it.wait_ns),
      )}
      rows={engines}
      cells={{
        utilisation: (engine, formatted) => (
          <WithBar parts={[["device", engine.utilisation]]} whole={1}>
            {formatted}
          </WithBar>
        ),
      }}
    />
  );
}
