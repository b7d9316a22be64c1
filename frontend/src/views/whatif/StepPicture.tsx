/** One step as it was measured, above the same step as it is predicted, on one scale. */
import { Estimate } from "../../components/marks";
import { Name } from "../../components/Name";
import { Section } from "../../components/report/Report";
import { formatTime, plural } from "../../format";
import { LEDGER_PARTS } from "../../ledger";
import { cssColor } from "../../theme";
import type { WhatIf } from "./scenario";

type Picture = NonNullable<WhatIf["picture"]>;
type Bars = Picture["lanes"][number]["measured"];

const PARTS = new Map(
  LEDGER_PARTS.map(([field, color, name]) => [field as string, { color, name }]),
);

export function StepPicture({ picture, ranks }: { picture: Picture; ranks: number }) {
  const { step, rank, lanes, columns, hidden_lanes } = picture;
  const longest = Math.max(picture.measured_ns, picture.predicted_ns, 1);
  const subject = step === null ? "The recording" : `Step ${step}`;
  const side = (name: "measured" | "predicted") => {
    const time = picture[`${name}_ns`];
    return (
      <>
        <h3>
          {name === "measured" ? "Measured: " : "Predicted: "}
          {name === "predicted" && <Estimate />}
          {formatTime(time)}
        </h3>
        {lanes.flatMap((lane, index) => {
          const title = lane.device === "CPU" ? lane.name : `${lane.device} ${lane.name}`;
          return [
            <Name key={`name ${index}`} name={title} />,
            <Strip
              key={index}
              label={`${title}, ${name}`}
              bars={lane[name]}
              columns={columns}
              length={(columns * time) / longest}
            />,
          ];
        })}
      </>
    );
  };
  return (
    <Section
      wide
      title={ranks > 1 ? `${subject} of rank ${rank}` : subject}
      note={`The work that was changed is underlined.${
        hidden_lanes ? ` Left out: ${plural(hidden_lanes, "lane")} with less work.` : ""
      }`}
    >
      <div class="whatif-picture">
        {side("measured")}
        {side("predicted")}
      </div>
    </Section>
  );
}

function Strip(props: { label: string; bars: Bars; columns: number; length: number }) {
  return (
    <svg
      role="img"
      aria-label={props.label}
      viewBox={`0 0 ${props.columns} 22`}
      preserveAspectRatio="none"
      shape-rendering="crispEdges"
    >
      <rect width={props.length} height={17} fill={cssColor("surface")} />
      {props.bars.map(({ first, count, activity, name, changed }) => {
        const part = PARTS.get(activity)!;
        return (
          <g key={first}>
            <title>{`${name} (${part.name})`}</title>
            <rect x={first} width={count} height={17} fill={cssColor(part.color)} />
            {changed && <rect x={first} y={18} width={count} height={3} fill={cssColor("text")} />}
          </g>
        );
      })}
    </svg>
  );
}
