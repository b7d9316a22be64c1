import { expect, test } from "vitest";
import { LEDGER_PARTS } from "./ledger";
import { channels, dark, palette } from "./theme";

type Matrix = number[][];

// In linear RGB, at full severity: Machado, Oliveira and Fernandes (2009).
const VISIONS: Record<string, Matrix> = {
  protanopia: [
    [0.152, 1.053, -0.205],
    [0.115, 0.786, 0.099],
    [-0.004, -0.048, 1.052],
  ],
  deuteranopia: [
    [0.367, 0.861, -0.228],
    [0.28, 0.673, 0.047],
    [-0.012, 0.043, 0.969],
  ],
  tritanopia: [
    [1.256, -0.077, -0.179],
    [-0.078, 0.931, 0.148],
    [0.005, 0.691, 0.304],
  ],
};
const TO_XYZ = [
  [0.434, 0.376, 0.19],
  [0.213, 0.715, 0.072],
  [0.018, 0.109, 0.873],
];
/** In CIELAB, where about 2 is just noticeable. */
const LEAST_DISTANCE = 15;

const times = (matrix: Matrix, vector: number[]) =>
  matrix.map((row) => row.reduce((sum, weight, i) => sum + weight * vector[i]!, 0));

function labOf(color: string, vision: Matrix): number[] {
  const linear = channels(color).map((value) => (value / 255) ** 2.2);
  const seen = times(vision, linear).map((value) => Math.min(Math.max(value, 0), 1));
  const [x = 0, y = 0, z = 0] = times(TO_XYZ, seen).map(Math.cbrt);
  return [116 * y, 500 * (x - y), 200 * (y - z)];
}

test.each(Object.entries(VISIONS))("the parts of wall time differ with %s", (_, vision) => {
  for (const isDark of [false, true]) {
    dark.value = isDark;
    const parts = LEDGER_PARTS.map(
      ([, name]) => [name, labOf(palette.value[name], vision)] as const,
    );
    for (const [index, [name, lab]] of parts.entries()) {
      for (const [other, otherLab] of parts.slice(0, index)) {
        const distance = Math.hypot(...lab.map((value, i) => value - otherLab[i]!));
        expect(distance, `${name} and ${other}`).toBeGreaterThan(LEAST_DISTANCE);
      }
    }
  }
});
