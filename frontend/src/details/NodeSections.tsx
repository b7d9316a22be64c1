/** What the graph says about the selected node. */
import { Swatch } from "../components/marks";
import { formatBytes, shorten } from "../format";
import { Fact, Listing, Section, SelectLink } from "./parts";
import type { Neighbor, NodeFacts, Tensor } from "./types";

export function NodeSections({ node }: { node: NodeFacts }) {
  const attributes = Object.entries(node.attributes);
  const tensors = node.tensors.map((tensor) => describeTensor(tensor)).filter(Boolean);
  const edge = (neighbor: Neighbor) => <EdgeItem neighbor={neighbor} />;
  return (
    <>
      <Listing title="Inputs" items={node.inputs} count={node.input_count} item={edge} />
      <Listing title="Outputs" items={tensors} count={tensors.length} item={(text) => text} />
      <Listing title="Used by" items={node.consumers} count={node.consumer_count} item={edge} />
      {node.edges_rebuilt && node.input_count + node.consumer_count > 0 && (
        <p class="note">These edges were rebuilt from the profile’s labels.</p>
      )}
      {attributes.length > 0 && (
        <Section title="Attributes">
          <dl class="facts">
            {attributes.map(([name, value]) => (
              <Fact key={name} name={name}>
                <code>{shorten(value, 400)}</code>
              </Fact>
            ))}
          </dl>
        </Section>
      )}
    </>
  );
}

function EdgeItem({ neighbor }: { neighbor: Neighbor }) {
  const { key, type, tensor, control, bytes, crossing } = neighbor;
  const carried = control ? "order only" : describeTensor(tensor, bytes);
  return (
    <>
      <SelectLink target={key} />
      <div class="note">{[type, carried].filter(Boolean).join(" · ")}</div>
      {crossing && (
        <div class="crossing">
          <Swatch color={crossing === "h2d" ? "h2d" : "d2h"} />
          Crosses to the {crossing === "h2d" ? "device" : "host"}
        </div>
      )}
    </>
  );
}

function describeTensor(tensor: Tensor | null, bytes = tensor?.bytes ?? null): string {
  const shape =
    tensor?.shape && `[${tensor.shape.map((size) => (size < 0 ? "?" : size)).join(", ")}]`;
  const type = [tensor?.dtype, shape].filter(Boolean).join(" ");
  return [type, bytes !== null && formatBytes(bytes)].filter(Boolean).join(" · ");
}
