import { render as mount } from "preact";
import "./base.css";
import { staticUrl } from "./api";
import { App } from "./shell/App";
import { followTheme } from "./theme";

/** TensorBoard calls this, in a frame of our own. */
export function render(): void {
  document.documentElement.lang = "en";
  document.title = "Opclock";
  followTheme();
  const styles = document.createElement("link");
  styles.rel = "stylesheet";
  styles.href = staticUrl("index.css");
  styles.onload = () => mount(<App />, document.body);
  document.head.append(styles);
}
