/** Where groups, lanes and rows lie from top to bottom, in pixels below the pinned header. */
import type { Lane } from "./server";
import { firstIndex } from "./time";

export const AXIS_HEIGHT = 24;
export const ROW_HEIGHT = 18;
const GROUP_HEIGHT = 24;
const LANE_PADDING = 3;
const MOST_ROWS_OF_NOTES = 3;
const TITLES: Record<string, string> = {
  host: "Host",
  other_threads: "Host, other threads",
  prefetching: "Prefetching",
};

export interface Band {
  id: string;
  title: string;
  rank: number;
  /** A group's lanes, or the one lane that this band is. */
  lanes: Lane[];
  isGroup: boolean;
  open: boolean;
  top: number;
  height: number;
  /** The rows that it shows: none for a group, and only the first for a closed lane. */
  rows: number[];
}

export class Stack {
  readonly bands: Band[] = [];
  readonly height: number = 0;
  private readonly rowTops = new Map<number, number>();

  /** `opened` holds the user's choices. Without one, prefetching and crowds of notes are closed. */
  constructor(
    private readonly lanes: readonly Lane[],
    opened: ReadonlyMap<string, boolean>,
  ) {
    const manyRanks = lanes.some((lane) => lane.rank !== lanes[0]?.rank);
    const groups = new Map<string, Lane[]>();
    for (const lane of lanes) {
      const members = groups.get(groupId(lane));
      if (members) members.push(lane);
      else groups.set(groupId(lane), [lane]);
    }
    let top = 0;
    const add = (band: Omit<Band, "top">) => {
      this.bands.push({ ...band, top });
      band.rows.forEach((row, i) => this.rowTops.set(row, top + LANE_PADDING + i * ROW_HEIGHT));
      top += band.height;
    };
    for (const [id, members] of groups) {
      const { rank, section } = members[0]!;
      const title = `${manyRanks ? `Rank ${rank} · ` : ""}${groupTitle(members[0]!)}`;
      const open = opened.get(id) ?? (section !== "prefetching" || groups.size === 1);
      add({ id, title, rank, lanes: members, isGroup: true, open, height: GROUP_HEIGHT, rows: [] });
      for (const lane of open ? members : []) {
        const id = laneId(lane);
        const open = opened.get(id) ?? !isCrowdOfNotes(lane);
        const rows = Array.from({ length: open ? lane.rows : 1 }, (_, i) => lane.first_row + i);
        const height = rows.length * ROW_HEIGHT + 2 * LANE_PADDING;
        add({ id, title: lane.name, rank, lanes: [lane], isGroup: false, open, height, rows });
      }
    }
    this.height = top;
  }

  /** `undefined`: it is folded away. */
  topOf(row: number | null): number | undefined {
    return row === null ? undefined : this.rowTops.get(row);
  }

  /** The ids of what must be open for a row to show. */
  holders(row: number): string[] {
    const lane = this.lanes.findLast((lane) => lane.first_row <= row);
    if (!lane) return [];
    return row === lane.first_row ? [groupId(lane)] : [groupId(lane), laneId(lane)];
  }

  /** The middle of a row, or of the band that it is folded into. */
  middleOf(row: number): number {
    const top = this.topOf(row);
    if (top !== undefined) return top + ROW_HEIGHT / 2;
    const ids = this.holders(row);
    const band = this.bands.findLast(({ id }) => ids.includes(id));
    return band ? band.top + band.height / 2 : 0;
  }

  bandsBetween(top: number, bottom: number): Band[] {
    const { bands } = this;
    return bands.slice(
      firstIndex(bands.length, (i) => bands[i]!.top + bands[i]!.height > top),
      firstIndex(bands.length, (i) => bands[i]!.top >= bottom),
    );
  }

  rowsBetween(top: number, bottom: number): number[] {
    return this.bandsBetween(top, bottom).flatMap(({ rows }) =>
      rows.filter((row) => {
        const rowTop = this.rowTops.get(row)!;
        return rowTop + ROW_HEIGHT > top && rowTop < bottom;
      }),
    );
  }
}

/** Such as a Neuron core's DMA packets, which would push its engines off the screen. */
function isCrowdOfNotes({ rows, kinds }: Lane): boolean {
  return rows > MOST_ROWS_OF_NOTES && kinds.every((kind) => kind === "device_note");
}

function groupTitle(lane: Lane): string {
  return TITLES[lane.section] ?? lane.device;
}

function groupId(lane: Lane): string {
  return JSON.stringify([lane.rank, groupTitle(lane)]);
}

function laneId(lane: Lane): string {
  return JSON.stringify([lane.rank, lane.device, lane.name, lane.first_row]);
}
