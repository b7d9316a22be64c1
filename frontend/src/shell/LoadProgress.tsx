/** How far the server has come in reading a run. */
import type { Answer } from "../answers";
import { formatCount } from "../format";

export type Progress = NonNullable<Answer<"status">["progress"]>;

const STAGES = {
  waiting: "Waiting for other runs to load",
  linking: "Linking the events",
  caching: "Saving it, to open at once next time",
};

export function LoadProgress({ progress, seconds }: { progress: Progress; seconds: number }) {
  const { stage, files, files_read, share_read } = progress;
  const share = stage === "reading" && share_read > 0 ? share_read : undefined;
  const file = `file ${formatCount(Math.min(files_read + 1, files))} of ${formatCount(files)}`;
  return (
    <>
      {share !== undefined && <progress aria-label="Share read" value={share} />}
      <p>
        {stage !== "reading" ? STAGES[stage] : files > 1 ? `Decoding ${file}` : "Decoding"}
        {share !== undefined && ` · ${Math.floor(share * 100)}%`} · {Math.round(seconds)} s
      </p>
    </>
  );
}
