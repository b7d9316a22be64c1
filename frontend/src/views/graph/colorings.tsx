/** What the colours of the boxes mean. */
import type { ComponentChildren } from "preact";
import { HeatLegend } from "../../components/marks";
import { formatShare, formatTime, MISSING } from "../../format";
import { heat, mix, palette, textOn } from "../../theme";
import type { Paint } from "./BoxShape";
import type { Box, Picture } from "./picture";

export interface Coloring {
  paint: (box: Box) => Paint;
  legend?: ComponentChildren;
}

const TINT = 0.45;

export function byTime(picture: Picture): Coloring {
  const most = Math.max(0, ...picture.boxes.map((box) => (box.open ? 0 : (box.total_ns ?? 0))));
  return {
    paint({ total_ns }) {
      if (total_ns === null) return { fill: "var(--background)", text: "var(--muted)" };
      // On a linear scale, everything but the hottest few would look alike.
      const fill = heat(Math.sqrt(total_ns / most));
      return { fill, text: textOn(fill) };
    },
    legend: <HeatLegend low="0" high={formatTime(most)} />,
  };
}

export function byEfficiency(): Coloring {
  return {
    paint({ roof_share }) {
      if (roof_share === null)
        return { fill: "var(--background)", text: "var(--muted)", value: MISSING };
      const fill = heat(1 - roof_share);
      return { fill, text: textOn(fill), value: formatShare(roof_share) };
    },
    legend: <HeatLegend low="At its roof" high="0% of it" />,
  };
}

export function byDevice(): Coloring {
  const { background, host, device } = palette.value;
  const [onHost, onDevice] = [host, device].map((color) => mix(background, color, TINT));
  return {
    paint({ device_share }) {
      const split = `${device_share * 100}%`;
      return { fill: `linear-gradient(to right, ${onDevice} ${split}, ${onHost} ${split})` };
    },
  };
}
