/** The picture of the events that are thinner than a pixel. */
import type { Inks } from "./frame";
import { ESTIMATED, HIGHLIGHTED, KIND, MERGED } from "./server";
import type { HeldRow } from "./windows";

/** The height of a row of cells before it is stretched. */
export const CELL_HEIGHT = 8;
const LEVELS = 15;
const PALEST = 40;
const HATCH = 4;

/** For each level, the alpha bytes of a cell from top to bottom. No cell has level 0: it is solid. */
const OPACITIES = Uint32Array.from({ length: 256 * CELL_HEIGHT }, (_, index) => {
  const [level, y] = [Math.floor(index / CELL_HEIGHT), index % CELL_HEIGHT];
  const pale = PALEST + (80 * (level & LEVELS)) / LEVELS;
  const solid = level ? ((level >> 4) * (CELL_HEIGHT - 2)) / LEVELS : CELL_HEIGHT;
  const strength = Math.min(Math.max(solid - (CELL_HEIGHT - 1 - y), 0), 1);
  return (pale + (255 - pale) * strength) << 24;
});

interface Cells {
  inks: Inks;
  image: OffscreenCanvas;
  /** Stretches of highlighted cells. */
  runs: [first: number, past: number][];
}

const painted = new WeakMap<HeldRow, Cells>();

/**
 * Cells become an image once, which each frame only stretches. A lone event fills its cell. Merged
 * events are pale, the more so the idler the pixel, with a solid part as tall as the longest is long.
 */
export function cellsOf(row: HeldRow, inks: Inks): Cells {
  const known = painted.get(row);
  if (known?.inks === inks) return known;
  const count = row.cellLevel.length;
  const data = new ImageData(count, CELL_HEIGHT);
  const pixels = new Uint32Array(data.data.buffer);
  const colors = inks.plain.map(({ fill }) => littleEndian(fill));
  const runs: Cells["runs"] = [];
  for (let cell = 0; cell < count; cell++) {
    const level = row.cellLevel[cell]!;
    if (!level) continue;
    const style = row.cellStyle[cell]!;
    const color = colors[style & KIND]!;
    const column = style & MERGED ? level * CELL_HEIGHT : 0;
    for (let y = 0; y < CELL_HEIGHT; y++) pixels[y * count + cell] = color | OPACITIES[column + y]!;
    for (let y = cell % HATCH; style & ESTIMATED && y < CELL_HEIGHT; y += HATCH) {
      pixels[(CELL_HEIGHT - 1 - y) * count + cell] = color | (PALEST << 24);
    }
    if (!(style & HIGHLIGHTED)) continue;
    const last = runs.at(-1);
    if (last?.[1] === cell) last[1]++;
    else runs.push([cell, cell + 1]);
  }
  const image = new OffscreenCanvas(count, CELL_HEIGHT);
  image.getContext("2d")!.putImageData(data, 0, 0);
  const cells = { inks, image, runs };
  painted.set(row, cells);
  return cells;
}

/** `#rrggbb` as the low three bytes of a pixel of `ImageData`. */
function littleEndian(color: string): number {
  return parseInt(color.slice(5, 7) + color.slice(3, 5) + color.slice(1, 3), 16);
}
