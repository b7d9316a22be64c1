/** The toolbar at the top of a view, and what goes in it. */
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { useShortcuts } from "../shortcuts";
import { endTyping } from "../url";
import "./controls.css";

export interface Option<T> {
  value: T;
  label: string;
  title?: string;
}

interface Field<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

type Choice<T> = Field<T> & { options: readonly Option<T>[] };

export function Toolbar({ children }: { children: ComponentChildren }) {
  return <div class="toolbar">{children}</div>;
}

/** Pushes what follows it to the toolbar's right end. */
export function Spacer() {
  return <span class="spacer" />;
}

export function Button(props: {
  onClick: () => void;
  title?: string;
  /** Names a button that shows only a symbol. */
  label?: string;
  disabled?: boolean;
  children: ComponentChildren;
}) {
  const { label, title = label, ...rest } = props;
  return <button type="button" class="button" aria-label={label} title={title} {...rest} />;
}

export function Select<T>({ label, value, options, onChange }: Choice<T>) {
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={options.findIndex((option) => option.value === value)}
        onChange={(event) => onChange(options[event.currentTarget.selectedIndex]!.value)}
      >
        {options.map((option, index) => (
          <option key={index} value={index} title={option.title}>
            {option.label}
          </option>
        ))}
      </select>
    </label>
  );
}

/** A few choices, side by side. */
export function Segmented<T>({ label, value, options, onChange }: Choice<T>) {
  return (
    <div class="field" role="group" aria-label={label}>
      <span>{label}</span>
      <div class="segmented">
        {options.map((option) => (
          <button
            type="button"
            key={option.label}
            title={option.title}
            aria-pressed={option.value === value}
            onClick={() => onChange(option.value)}
          >
            {option.label}
          </button>
        ))}
      </div>
    </div>
  );
}

export function Checkbox({ label, value, onChange, title }: Field<boolean> & { title?: string }) {
  return (
    <label class="field" title={title}>
      <input
        type="checkbox"
        checked={value}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>{label}</span>
    </label>
  );
}

/** `/` focuses it, and Escape clears and leaves it. */
export function SearchBox(props: Field<string> & { onEnter?: (backwards: boolean) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useShortcuts("Search", [
    { keys: ["/"], description: props.label, run: () => input.current?.select() },
  ]);
  return (
    <input
      ref={input}
      class="search"
      type="search"
      spellcheck={false}
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onInput={(event) => props.onChange(event.currentTarget.value)}
      onBlur={endTyping}
      onKeyDown={(event) => {
        if (event.key === "Enter" || event.key === "Escape") endTyping();
        if (event.key === "Enter") props.onEnter?.(event.shiftKey);
        if (event.key === "Escape") {
          props.onChange("");
          event.currentTarget.blur();
        }
      }}
    />
  );
}
