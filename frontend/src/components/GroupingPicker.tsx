import type { Grouping } from "../state";
import { Segmented } from "./controls";

export const GROUPING_NAMES: Record<Grouping | "kernel", [label: string, title: string]> = {
  node: ["Node", "One row for each operator"],
  type: ["Type", "By the type that ran"],
  kind: ["Kind", "Matmul, convolution, attention, elementwise and so on"],
  scope: ["Layer", "By layer or name scope, with both passes"],
  shape: ["Shape", "By type and input shapes"],
  device: ["Device", "By where it ran"],
  phase: ["Phase", "Forward pass, backward pass, optimizer and input"],
  region: ["Region", "By the regions that the program marked, with their time outside operators"],
  class: ["Class", "By class of module, each with all that ran within it"],
  kernel: ["Kernel", "By the name of the kernel"],
};

export function GroupingPicker<T extends keyof typeof GROUPING_NAMES>(props: {
  choices: readonly T[];
  value: T;
  onChange: (value: T) => void;
}) {
  const { choices, ...field } = props;
  const options = choices.map((value) => {
    const [label, title] = GROUPING_NAMES[value];
    return { value, label, title };
  });
  return <Segmented label="By" options={options} {...field} />;
}
