/** The table's own state. */
import { batch } from "@preact/signals";
import { GROUPINGS, urlChoice, urlParam, type Selection } from "../../state";

export const grouping = urlChoice("by", GROUPINGS);
export const device = urlParam("device", "", "push");
export const search = urlParam("search", "", "typing");
export const sort = urlParam("sort", "total_ns", "push");
export const descending = urlParam("descending", true, "push");
/** Whether repeated blocks are one row, where the rows are nodes or layers. */
export const fold = urlParam("fold", false, "push");
/** The open scopes, each after a line break. Empty until the first has been opened. */
export const openScopes = urlParam("scopes", "");

/** Whether the Overview's head of the table keeps to the host. */
export const hostOnly = urlParam("largestOnCpu", false, "push");
export const HOST = "CPU";

export function largestDevice(): string {
  return hostOnly.value ? HOST : "";
}

export function isOpen(scope: string): boolean {
  return `${openScopes.value}\n`.includes(`\n${scope}\n`);
}

export function setOpen(scopes: string[], open: boolean): void {
  const others = openScopes.value.split("\n").filter((scope) => scope && !scopes.includes(scope));
  openScopes.value = `\n${(open ? [...others, ...scopes] : others).join("\n")}`;
}

/** Whether the table, as it is grouped now, has rows of the selection's kind. */
export function canShow({ by }: Selection): boolean {
  return by === grouping.value || (by === "node" && grouping.value === "scope");
}

/** For a link to the table: every row, the largest first. */
export function showAllRows(): void {
  batch(() => {
    search.value = device.value = "";
    sort.value = "total_ns";
    descending.value = true;
  });
}

/** Clears whatever would keep the selection's row out of the table. */
export function makeRoomFor(selected: Selection): void {
  batch(() => {
    if (!canShow(selected)) grouping.value = selected.by;
    if (!selected.key.includes("*")) fold.value = false;
    showAllRows();
  });
}
