import { batch } from "@preact/signals";
import { Section } from "../../components/report/Report";
import { formatShare, formatTime } from "../../format";
import { selection, tab } from "../../state";
import type { Finding } from "./overview";

export function Findings({ findings, divisor }: { findings: Finding[]; divisor: number }) {
  if (!findings.length) {
    return (
      <Section title="No findings">
        <p>
          Little time goes to input, launches, copies, communication, layout changes or waiting. To
          go faster, start with the largest layers and operators.
        </p>
      </Section>
    );
  }
  return (
    <Section
      title="Findings"
      note={findings.length > 1 && "Largest first. The savings overlap, so they do not add up."}
    >
      <ol class="findings">
        {findings.map(({ code, title, evidence, advice, saving_ns, saving_share, link }) => (
          <li key={code} data-code={code}>
            <div class="overview-line">
              <h3>{title}</h3>
              <span title="An upper bound on the wall time that a fix could save">
                saves at most <strong>{formatTime(saving_ns / divisor)}</strong>
                {divisor > 1 && " a step"} ({formatShare(saving_share)})
              </span>
            </div>
            <p class="muted">{evidence}</p>
            <p>
              {advice}{" "}
              <button
                type="button"
                class="link"
                onClick={() =>
                  batch(() => {
                    tab.value = link.view;
                    selection.value = link.key ? { by: "node", key: link.key } : null;
                  })
                }
              >
                Show in {link.view}
              </button>
            </p>
          </li>
        ))}
      </ol>
    </Section>
  );
}
