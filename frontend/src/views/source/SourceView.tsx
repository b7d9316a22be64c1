/** Time by Python function: a flame graph above a table. */
import type { ComponentChildren } from "preact";
import type { Answer } from "../../answers";
import { offline, useQuery } from "../../api";
import { Button, Checkbox, SearchBox, Segmented, Spacer, Toolbar } from "../../components/controls";
import { AnswerTable } from "../../components/table/AnswerTable";
import { TimeBar } from "../../components/TimeBar";
import { perStep, urlChoice, urlParam } from "../../state";
import type { ColorName } from "../../theme";
import { tryFaster } from "../whatif/scenario";
import { FlameGraph } from "./FlameGraph";
import "../operators/operators.css";
import "./source.css";

type Row = Answer<"source">["rows"][number];

const libraries = urlParam("libraries", false, "push");
const width = urlChoice("flamesBy", ["host", "device"]);
const search = urlParam("functions", "", "typing");
const selected = urlParam("function", "");

export function SourceView() {
  const query = useQuery("source", { libraries: libraries.value, per_step: perStep.value });
  const { flames = [], rows = [] } = (!query.error && query.data) || {};
  const hasHost = flames.some((flame) => flame.host_ns > 0);
  const hasDevice = flames.some((flame) => flame.device_ns > 0);
  const onDevice = hasDevice && (width.value === "device" || !hasHost);
  const longest = rows.reduce(
    (most, row) => Math.max(most, row.host_ns ?? 0, row.device_ns ?? 0),
    0,
  );
  const picked = rows.find(({ name }) => name === selected.value);
  const withBar =
    (color: ColorName, field: "python_ns" | "operators_ns" | "device_ns") =>
    (row: Row, formatted: ComponentChildren) => (
      <>
        <TimeBar parts={[[color, row[field]]]} whole={longest} />
        {formatted}
      </>
    );
  return (
    <>
      <Toolbar>
        {hasHost && hasDevice && (
          <Segmented<typeof width.value>
            label="Width"
            value={width.value}
            options={[
              { value: "host", label: "Host time" },
              { value: "device", label: "Device time" },
            ]}
            onChange={(value) => (width.value = value)}
          />
        )}
        <Checkbox
          label="Library frames"
          title="Show the frames of frameworks and libraries, which otherwise count as your nearest function"
          value={libraries.value}
          onChange={(value) => (libraries.value = value)}
        />
        <SearchBox
          label="Search the table"
          value={search.value}
          onChange={(text) => (search.value = text)}
        />
        {!offline && (
          <Button
            title="Predict what it would save if the selected function's operators were faster"
            disabled={!picked?.calls || !picked.operators_ns}
            onClick={() => tryFaster(`function:${selected.value}`)}
          >
            What if
          </Button>
        )}
        <Spacer />
        <span class="muted">
          {hasHost && "Hotter: more of its own Python. "}Click to zoom in, and again to zoom out.
        </span>
      </Toolbar>
      {flames.length > 0 && (
        <FlameGraph
          flames={flames}
          measure={onDevice ? "device_ns" : "host_ns"}
          selected={selected.value}
          onSelect={(name) => (selected.value = name)}
        />
      )}
      <AnswerTable<Row>
        label="Python functions"
        query={query}
        search={search.value}
        widths={{ name: 520, calls: 76 }}
        cells={{
          python_ns: withBar("border", "python_ns"),
          operators_ns: withBar("host", "operators_ns"),
          device_ns: withBar("device", "device_ns"),
        }}
        isSelected={({ name }) => name === selected.value}
        onSelect={({ name }) => (selected.value = name)}
      />
    </>
  );
}
