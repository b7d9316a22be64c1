/** Asks for the picture, and keeps track of which groups are open. */
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { useQuery } from "../../api";
import { criticalPath, perStep, run, selection, urlParam, type Selection } from "../../state";
import { READABLE, type Size } from "./geometry";
import type { Box, Picture } from "./picture";

/** The run, then the ids of its open groups, one a line. Empty: the server chooses. */
const openGroups = urlParam("open", "");

const nameOf = (chosen: Selection | null) => chosen && `${chosen.by}:${chosen.key}`;

export function usePicture(detail: string, search: string, screen: Size) {
  const chosen = selection.value;
  const [owner, ...ids] = openGroups.value.split("\n");
  const open = openGroups.value && owner === run.value ? ids : null;
  /** The selection that needs no revealing: it was made in the picture, or has been shown. */
  const [settled, setSettled] = useState<string | null>(null);
  const reveal = chosen !== null && nameOf(chosen) !== settled;
  // Fixed when first known, so that the details panel does not change what is open.
  const room = useMemo(() => screen, [screen.width > 0]);
  const query = useQuery(
    "graph",
    room.width
      ? {
          detail,
          search: search || null,
          critical: criticalPath.value,
          per_step: perStep.value,
          // An empty list cannot be sent, but the whole graph's id, which is empty, can.
          open: open && ["", ...open],
          width: Math.round(room.width / READABLE),
          height: Math.round(room.height / READABLE),
          by: chosen?.by,
          key: chosen?.key,
          reveal,
        }
      : null,
  );
  const picture = query.data;
  const answeredSearch = useRef<string | undefined>(undefined);
  if (picture && !query.loading) answeredSearch.current = search;
  const keep = (groups: string[]) => (openGroups.value = [run.value, ...groups].join("\n"));
  const openNow = () => picture?.boxes.flatMap((box) => (box.open && box.id ? box.id : [])) ?? [];

  const revealed = reveal && picture && !query.loading ? picture : undefined;
  const visit = useRef<Picture | undefined>(undefined);
  visit.current = revealed ?? visit.current;
  useEffect(() => {
    if (revealed) keep(openNow());
    if (revealed || !chosen) setSettled(nameOf(chosen));
  }, [revealed, chosen]);

  const toggle = (box: Box) => {
    const groups = open ?? openNow();
    keep(box.open ? groups.filter((id) => id !== box.id) : [...new Set(groups).add(box.id)]);
  };
  return {
    ...query,
    /** Whether the picture's matches are still those of an earlier search. */
    searching: answeredSearch.current !== search,
    visit: visit.current,
    toggle,
    pick: (box: Box) => {
      if (!box.by || box.key === null) return;
      const picked = { by: box.by, key: box.key };
      if (!open) keep(openNow());
      setSettled(nameOf(picked));
      selection.value = picked;
    },
    /** Selects a node and moves to it, even if it is selected already. */
    goTo: (key: string) => {
      setSettled(null);
      selection.value = { by: "node", key };
    },
    closeAll: () => keep([]),
    openHottest: () => (openGroups.value = ""),
  };
}
