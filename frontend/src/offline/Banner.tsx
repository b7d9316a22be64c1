/** Says that this is a report, how its gate ended, and what it leaves out. */
import { useState } from "preact/hooks";
import { shorten } from "../format";
import { contents, remark } from "./contents";
import "./banner.css";

const ALWAYS_LEFT_OUT = [
  "Histograms, kernels and shapes in the details of the smaller rows.",
  "The planner, CSV files, and bookkeeping on the timeline.",
];

export function Banner() {
  const [open, setOpen] = useState(false);
  const { version, scope, left_out, comparison } = contents;
  const named = (runs: string[]) => shorten(runs.join(", "), 80);
  return (
    <section class="offline" aria-label="About this report">
      {comparison?.gate && (
        <p class={`offline-gate offline-${comparison.gate.verdict}`}>{comparison.gate.message}</p>
      )}
      <p>
        <strong title={`Written by opclock ${version}`}>Opclock report. </strong>
        {comparison &&
          `Base: ${named(comparison.base)}. New: ${named(comparison.new)}. The other tabs show the ${comparison.new.length > 1 ? "first " : ""}new run. `}
        {scope}{" "}
        <button type="button" class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
          What is left out
        </button>
      </p>
      {open && (
        <>
          <ul>
            {[...left_out, ...ALWAYS_LEFT_OUT].map((text) => (
              <li key={text}>{text}</li>
            ))}
          </ul>
          <p>
            For all of it, open the run’s files with <code>opclock view</code>.
          </p>
        </>
      )}
      {remark.value && (
        <p class="offline-remark" role="status">
          {remark.value}
        </p>
      )}
    </section>
  );
}
