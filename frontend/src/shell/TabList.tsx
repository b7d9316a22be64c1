const ARROW_MOVES: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

/** A row of tabs, with the arrow keys moving among them. */
export function TabList<Item extends { title: string }>(props: {
  label: string;
  items: readonly Item[];
  current: Item;
  onOpen: (item: Item) => void;
}) {
  const { items, current, onOpen } = props;
  const onKeyDown = (event: KeyboardEvent) => {
    const move = ARROW_MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    const next = (items.indexOf(current) + move + items.length) % items.length;
    onOpen(items[next]!);
    (event.currentTarget as HTMLElement).querySelectorAll("button")[next]?.focus();
  };
  return (
    <div role="tablist" aria-label={props.label} onKeyDown={onKeyDown}>
      {items.map((item) => (
        <button
          type="button"
          role="tab"
          key={item.title}
          aria-selected={item === current}
          tabIndex={item === current ? 0 : -1}
          onClick={() => onOpen(item)}
        >
          {item.title}
        </button>
      ))}
    </div>
  );
}
