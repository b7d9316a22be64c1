import { useRef } from "preact/hooks";
import { Button } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { shortcutGroups, useShortcuts } from "../shortcuts";

const KEY_NAMES: Record<string, string> = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "Page Up",
  PageDown: "Page Down",
  Escape: "Esc",
  " ": "Space",
};

export function ShortcutHelp() {
  const dialog = useRef<HTMLDialogElement>(null);
  const show = () => dialog.current?.showModal();
  useShortcuts("Everywhere", [{ keys: ["?"], description: "Show this list", run: show }]);
  const groups = shortcutGroups.value;
  const titles = [...new Set(groups.map(({ title }) => title))];
  return (
    <>
      <Button label="Keyboard shortcuts" onClick={show}>
        ?
      </Button>
      <Dialog handle={dialog} title="Keyboard shortcuts">
        <div class="shortcut-groups">
          {titles.map((title) => (
            <section key={title}>
              <h3>{title}</h3>
              <dl>
                {groups
                  .flatMap((group) => (group.title === title ? group.shortcuts : []))
                  .map(({ keys, description }) => (
                    <div key={keys.join()}>
                      <dt>
                        {keys.map((key) => (
                          <kbd key={key}>{KEY_NAMES[key] ?? key}</kbd>
                        ))}
                      </dt>
                      <dd>{description}</dd>
                    </div>
                  ))}
              </dl>
            </section>
          ))}
        </div>
      </Dialog>
    </>
  );
}
