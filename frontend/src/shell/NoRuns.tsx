import type { RunList } from "../answers";
import { Empty } from "../components/states";

export function NoRuns({ list }: { list: RunList }) {
  const folder = JSON.stringify(`${list.searched[0] ?? "logs"}/train`);
  return (
    <Empty title="No profiles yet">
      <p>Opclock searched to any depth, and keeps looking, in:</p>
      <pre>{list.searched.join("\n")}</pre>
      {list.problems.map((problem) => (
        <p key={problem} role="alert">
          {problem}
        </p>
      ))}
      <p>To record a Keras model:</p>
      <pre>{`import opclock

model.fit(x, y, callbacks=[opclock.keras.Callback(${folder})])`}</pre>
      <p>To record a loop of your own:</p>
      <pre>{`with opclock.Writer(${folder}) as writer:
    for step, batch in enumerate(data):
        with writer.step(step):
            train_step(batch)`}</pre>
      <p>
        Or copy in a profile that you already have. These formats are recognised by their content,
        gzipped or not: {list.formats.join(", ")}.
      </p>
    </Empty>
  );
}
