/** The regions and functions that idle time lies in. */
import { Name } from "../../components/Name";
import { Quantity } from "../../components/Quantity";
import { Section } from "../../components/report/Report";
import { TimeBar } from "../../components/TimeBar";
import { formatTime } from "../../format";
import type { Overview } from "./overview";

export function IdlePlaces({ overview, divisor }: { overview: Overview; divisor: number }) {
  const idle = overview.ledger?.idle_ns ?? 0;
  return (
    <>
      {(["region", "function"] as const).map((kind) => {
        const places = overview.idle_in.filter((place) => place.kind === kind);
        return (
          places.length > 0 && (
            <Section
              key={kind}
              title={`Idle time by ${kind}`}
              note={`Of the ${formatTime(idle / divisor)} in which no operator, kernel or copy ran, by the innermost ${kind}.`}
            >
              <div class="bar-list">
                {places.map(({ name, time_ns }) => (
                  <>
                    <Name name={name} />
                    <TimeBar parts={[["border", time_ns]]} whole={idle} />
                    <span class="numeric">
                      <Quantity text={formatTime(time_ns / divisor)} />
                    </span>
                  </>
                ))}
              </div>
            </Section>
          )
        );
      })}
    </>
  );
}
