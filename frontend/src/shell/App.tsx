import { run, tab } from "../state";
import { TABS } from "../tabs";

export function App() {
  const { View } = TABS.find(({ id }) => id === tab.value) ?? TABS[0];
  return (
    <main class="pane">
      <View key={run.value} />
    </main>
  );
}
