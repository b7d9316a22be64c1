import { batch } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { offline, queryUrl, request, type Params } from "../../api";
import { Button, Checkbox, SearchBox, Select, Spacer, Toolbar } from "../../components/controls";
import { GroupingPicker } from "../../components/GroupingPicker";
import { Empty, Failed, Loading } from "../../components/states";
import { Table } from "../../components/table/Table";
import { usePages, type Pages } from "../../components/table/usePages";
import { useViewport, type Viewport } from "../../components/table/useViewport";
import { plural } from "../../format";
import { GROUPINGS, perStep, run, selection, type Selection } from "../../state";
import { givenPeaks } from "../roofline/peaks";
import type { ViewProps } from "../view";
import { tableColumns, treePlace } from "./columns";
import { sumOverRanks } from "./ranks";
import type { OperatorPage, OperatorRow } from "./rows";
import {
  canShow,
  descending,
  device,
  fold,
  grouping,
  openScopes,
  search,
  setOpen,
  sort,
} from "./settings";
import "./operators.css";

const canFold = () => !offline && ["node", "scope"].includes(grouping.value);
/** The open scopes travel in the URL, which servers limit. */
const MOST_OPENED = 300;
const DEPTHS = [0, 1, 2, 3, 4, 5, 6];

export function OperatorsView({ info }: ViewProps) {
  const isTree = grouping.value === "scope";
  const params: Params = {
    by: grouping.value,
    device: device.value || null,
    search: search.value,
    sort: sort.value,
    descending: descending.value,
    per_step: perStep.value,
    tree: isTree,
    critical: true,
    fold: (canFold() && fold.value) || null,
    ...givenPeaks(),
  };
  const shown = { ...params, open: isTree ? openScopes.value : null };
  const viewport = useViewport();
  const pages = usePages<OperatorPage>("ops", shown, viewport.first, viewport.last);
  const { head, error } = pages;
  const clicked = useRef<Selection | null>(null);
  useReveal(params, shown, pages, viewport, clicked.current);
  useOpenLargestScope(pages);

  // Until the next answer comes, the columns must suit the rows that are still on screen.
  const answered = useRef(grouping.value);
  if (!pages.loading) answered.current = grouping.value;

  return (
    <>
      <Controls page={head} params={params} note={sumOverRanks(info)} />
      <Table<OperatorRow>
        label="Operators"
        viewport={viewport}
        columns={head ? tableColumns(head, answered.current, viewport.width) : []}
        count={head && !error ? head.count : 0}
        rowAt={pages.rowAt}
        loading={pages.loading && !error}
        sorting={{ field: sort.value, descending: descending.value }}
        onSort={(sorting) =>
          batch(() => {
            sort.value = sorting.field;
            descending.value = sorting.descending;
          })
        }
        isSelected={({ by, key }) => selection.value?.by === by && selection.value.key === key}
        onSelect={({ by, key }) => (selection.value = clicked.current = { by, key })}
        tree={
          answered.current === "scope"
            ? { place: treePlace, setOpen: (row, open) => setOpen([row.key], open) }
            : undefined
        }
      >
        {error ? <Failed error={error} /> : head ? <NoRows /> : <Loading />}
      </Table>
    </>
  );
}

function Controls(props: { page: OperatorPage | undefined; params: Params; note?: string }) {
  const { page, params, note } = props;
  const isTree = grouping.value === "scope";
  const devices = [...new Set([...(page?.devices ?? []), device.value])].filter(Boolean);
  return (
    <Toolbar>
      <GroupingPicker
        choices={GROUPINGS}
        value={grouping.value}
        onChange={(value) => (grouping.value = value)}
      />
      <SearchBox
        label="Search names, types, kernels"
        value={search.value}
        onChange={(text) => (search.value = text)}
      />
      {canFold() && (
        <Checkbox
          label="Fold"
          title="One row for repeated blocks, such as h/*/mlp"
          value={fold.value}
          onChange={(value) =>
            batch(() => {
              fold.value = value;
              openScopes.value = "";
            })
          }
        />
      )}
      {isTree && (
        <Select
          label="Depth"
          value={0}
          options={DEPTHS.map((value) => ({ value, label: value ? String(value) : "Open to…" }))}
          onChange={(depth) => depth && openToDepth(params, depth)}
        />
      )}
      {(devices.length > 1 || device.value) && (
        <Select
          label="Device"
          value={device.value}
          options={["", ...devices].map((value) => ({ value, label: value || "All" }))}
          onChange={(value) => (device.value = value)}
        />
      )}
      <Spacer />
      {note && <span class="muted">{note}</span>}
      {page && <span class="muted">{plural(page.count, "row")}</span>}
      <a
        class="button"
        href={queryUrl(
          "ops.csv",
          isTree ? { ...params, open: openScopes.value, subtotals: false } : params,
        )}
        download={`${run.value.replace(/^\.$/, "run")}-by-${grouping.value}.csv`}
        title={
          isTree
            ? "Download the rows shown, in nanoseconds. Open layers are left out, so nothing counts twice"
            : "Download every row that matches, with times in nanoseconds"
        }
      >
        CSV
      </a>
    </Toolbar>
  );
}

/** Opens the tree's first levels and closes the rest. */
function openToDepth(params: Params, depth: number): void {
  request("ops", { ...params, search: "", depth: Math.max(depth - 1, 1) }).then(
    ({ rows }) => {
      const open = depth > 1 ? rows.filter((row) => row.children) : [];
      openScopes.value = `\n${open
        .slice(0, MOST_OPENED)
        .map((row) => row.key)
        .join("\n")}`;
    },
    () => undefined, // The table's own request fails alike, and says why.
  );
}

function NoRows() {
  if (!search.value && !device.value) {
    return (
      <Empty title="No operators were recorded here">
        <p>
          The chosen steps hold no operator times. The timeline shows whatever else was recorded.
        </p>
      </Empty>
    );
  }
  return (
    <Empty title="No operator matches">
      <p>
        Every word of a search must occur in a row’s name, type or kernels, on the chosen device.
      </p>
      <Button onClick={() => (search.value = device.value = "")}>Clear the filters</Button>
    </Empty>
  );
}

/** Scrolls to a selection that was made elsewhere. A new sorting or filter starts at the top. */
function useReveal(
  params: Params,
  shown: Params,
  pages: Pages<OperatorPage>,
  viewport: Viewport,
  clicked: Selection | null,
): void {
  const [target, setTarget] = useState<number>();
  const selected = selection.value;
  useEffect(() => viewport.show(0), [queryUrl("ops", params)]);
  useEffect(() => {
    if (!selected?.key || selected === clicked || !canShow(selected)) return;
    const abort = new AbortController();
    request("ops", { ...shown, reveal: selected.key, limit: 0 }, abort.signal).then(
      ({ revealed, opened }) => {
        if (revealed === null) return;
        if (opened.length) setOpen(opened, true);
        setTarget(revealed);
      },
      () => undefined, // The table's own request fails alike, and says why.
    );
    return () => abort.abort();
  }, [selected, grouping.value, run.value, !search.value && !device.value]);
  useEffect(() => {
    if (target === undefined || pages.loading) return;
    viewport.show(target);
    setTarget(undefined);
  }, [target, pages.loading]);
}

/** A tree that opens on one closed row says nothing. */
function useOpenLargestScope({ loading, rowAt }: Pages<OperatorPage>): void {
  const largest = loading ? undefined : rowAt(0);
  useEffect(() => {
    if (largest?.children && !openScopes.value && largest.share > 0.3) setOpen([largest.key], true);
  }, [largest]);
}
