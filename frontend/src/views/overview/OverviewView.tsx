import { useRef, useState } from "preact/hooks";
import { useQuery } from "../../api";
import { Select } from "../../components/controls";
import { OperatorLink, Report, Section, Stack } from "../../components/report/Report";
import { SplitBar } from "../../components/report/SplitBar";
import { Failed, Loading } from "../../components/states";
import { formatShare, formatTime, withUnitsJoined } from "../../format";
import { sharesOf } from "../../ledger";
import { perStep, run, step, urlParam } from "../../state";
import { sumOverRanks } from "../operators/ranks";
import type { ViewProps } from "../view";
import { CriticalPath } from "./CriticalPath";
import { Findings } from "./Findings";
import { IdlePlaces } from "./IdlePlaces";
import { Largest } from "./Largest";
import type { CostlyLaunch, Overview } from "./overview";
import { Reconciled } from "./Reconciled";
import { StepBars } from "./StepBars";
import { describeShift, Trends } from "./Trends";
import "./overview.css";

/** The run, a line break, and the device: the choice does not carry over to other runs. */
const ledgerDevice = urlParam("ledgerOf", "");
const LAUNCHES_SHOWN = 4;

export function OverviewView({ info }: ViewProps) {
  const [owner, chosen] = ledgerDevice.value.split("\n");
  const device = (owner === run.value && chosen) || null;
  const { data, error, loading } = useQuery("overview", { per_step: perStep.value, device });
  // A step's own findings take the room of those before, so that its bar stays under the pointer.
  const findings = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState<number>();
  if (room && step.value === null && !loading) setRoom(undefined);
  if (error) return <Failed error={error} />;
  if (!data) return <Loading />;
  const divisor = (perStep.value && data.step_count) || 1;
  const { steps, devices } = data;
  const largest = info && <Largest info={info} />;
  if (!data.wall_ns) {
    return (
      <Report label="Overview">
        <Section wide title="This profile has no timestamps">
          <p>
            It is a report of totals, so it has no wall time to account for, no timeline and no
            critical path. Its operators are all in the table.
          </p>
        </Section>
        {largest}
      </Report>
    );
  }
  return (
    <Report label="Overview">
      <Stack>
        <div ref={findings} class="findings-room" style={{ height: room ? `${room}px` : "auto" }}>
          <Findings overview={data} divisor={divisor} estimated={info?.estimated_ledger} />
        </div>
        {steps.length > 1 && (
          <Section
            title={steps[0]?.inferred ? "Steps, inferred from repetition" : "Steps"}
            note={
              data.step_shifts
                .map((shift) => `Step time ${describeShift(shift, steps)}.`)
                .join(" ") ||
              "Each bar adds up to its step’s wall time. No drift or jump was found."
            }
            controls={
              devices.length > 1 && (
                <Select
                  label="Device"
                  value={device}
                  options={[null, ...devices.map((it) => it.device)].map((value) => ({
                    value,
                    label: value ?? "All",
                  }))}
                  onChange={(value) => (ledgerDevice.value = value ? `${run.value}\n${value}` : "")}
                />
              )
            }
          >
            <StepBars
              steps={steps}
              shifts={data.step_shifts}
              onPick={() => setRoom(findings.current?.getBoundingClientRect().height)}
            />
          </Section>
        )}
        <IdlePlaces overview={data} divisor={divisor} />
        {data.reconciliation && <Reconciled terms={data.reconciliation} divisor={divisor} />}
        {data.costly_launches.length > 0 && (
          <Launches rows={data.costly_launches} divisor={divisor} note={sumOverRanks(info)} />
        )}
      </Stack>
      <Stack>
        {largest}
        {devices.length > 1 && <Devices devices={devices} divisor={divisor} />}
        {data.critical_path && (
          <CriticalPath
            path={data.critical_path}
            divisor={divisor}
            ofJob={Boolean(sumOverRanks(info))}
          />
        )}
        {data.operator_series.length > 0 && <Trends series={data.operator_series} steps={steps} />}
      </Stack>
    </Report>
  );
}

function Devices({ devices, divisor }: { devices: Overview["devices"]; divisor: number }) {
  return (
    <Section
      title="Devices"
      note="Wall time as each device saw it, and the share that it computed."
    >
      <div class="bar-list">
        {devices.map(({ device, ledger, wall_ns }) => (
          <>
            <span>{device}</span>
            <SplitBar parts={sharesOf(ledger, divisor)} />
            <span class="numeric">{formatShare((ledger.device_compute_ns ?? 0) / wall_ns)}</span>
          </>
        ))}
      </div>
    </Section>
  );
}

/** A reason without its figures, so that a run of like ones is given once. */
const gistOf = (row?: CostlyLaunch) => row?.reason.replace(/[\d.,]+( [nµm]?s\b)?/g, "");

function Launches({
  rows,
  divisor,
  note = "",
}: {
  rows: CostlyLaunch[];
  divisor: number;
  note?: string;
}) {
  return (
    <Section
      title="Costlier to launch than to run"
      note={`Only the calls that launched a kernel. ${note}`}
    >
      {rows.slice(0, LAUNCHES_SHOWN).map((row, index) => (
        <div key={row.key}>
          <div class="overview-line">
            <OperatorLink operator={row.key} />
            <span>
              {formatTime(row.host_self_ns / divisor)} on the host,{" "}
              {formatTime(row.device_busy_ns / divisor)} on the device
            </span>
          </div>
          {gistOf(row) !== gistOf(rows[index - 1]) && (
            <p class="muted">{withUnitsJoined(row.reason)}</p>
          )}
        </div>
      ))}
    </Section>
  );
}
