/**
 * One palette for CSS, SVG and canvas. Each colour is also a CSS variable: `otherCopy` is
 * `var(--other-copy)`. The hues are Okabe and Ito's, moved apart in lightness so that colour-blind
 * readers can tell all ten parts of wall time apart.
 */
import { computed, effect, signal } from "@preact/signals";
import { host } from "./host";

const LIGHT = {
  host: "#3c88c8",
  device: "#e69f00",
  communication: "#533a9a",
  h2d: "#3bbf85",
  d2h: "#af2d72",
  otherCopy: "#8c6d31",
  launch: "#9bccf1",
  input: "#f8e559",
  waiting: "#9ca2ab",
  idle: "#dfe5e9",
  selection: "#1a3fd0",
  selectionFill: "#e4eafd",
  text: "#212121",
  muted: "#616161",
  grid: "#e0e0e0",
  border: "#bdbdbd",
  background: "#ffffff",
  surface: "#f5f5f5",
  accent: "#f57c00",
  link: "#1565c0",
  warning: "#8a4b00",
  warningFill: "#fff4e0",
  error: "#c62828",
};

export type Palette = typeof LIGHT;
export type ColorName = keyof Palette;

const DARK: Palette = {
  ...LIGHT,
  host: "#4a9de0",
  communication: "#7b46c4",
  h2d: "#44d19d",
  d2h: "#df9ac8",
  otherCopy: "#9d8347",
  launch: "#cff1ff",
  input: "#ffec55",
  waiting: "#7c8286",
  idle: "#484c51",
  selection: "#ffffff",
  selectionFill: "#3b4763",
  text: "#f2f2f2",
  muted: "#b8b8b8",
  grid: "#474747",
  border: "#6b6b6b",
  background: "#303030",
  surface: "#3a3a3a",
  accent: "#ff9800",
  link: "#8ec5ff",
  warning: "#ffcc80",
  warningFill: "#4a3b22",
  error: "#ff8a80",
};

// Lightness runs one way only, so the order survives any colour blindness.
const LIGHT_HEAT = ["#fbf6f1", "#fdd0a2", "#fb8d5c", "#d93b2b", "#8c0d25"];
const DARK_HEAT = ["#413d3d", "#7a3b3b", "#c0463a", "#f58a4b", "#ffdca0"];

export const dark = signal(false);
export const palette = computed(() => (dark.value ? DARK : LIGHT));

export function cssColor(name: ColorName): string {
  return `var(${variable(name)})`;
}

/** The sequential scale, from 0 (cold) to 1 (hot), as `#rrggbb`. */
export function heat(fraction: number): string {
  const stops = dark.value ? DARK_HEAT : LIGHT_HEAT;
  const position = Math.min(Math.max(fraction || 0, 0), 1) * (stops.length - 1);
  const index = Math.min(Math.floor(position), stops.length - 2);
  return mix(stops[index]!, stops[index + 1]!, position - index);
}

/** Blends two `#rrggbb` colours: 0 gives the first, 1 the second. */
export function mix(from: string, to: string, amount: number): string {
  const target = channels(to);
  const blended = channels(from).map((value, i) => value + (target[i]! - value) * amount);
  return `#${blended.map((value) => Math.round(value).toString(16).padStart(2, "0")).join("")}`;
}

/** Black or white, whichever reads better on a `#rrggbb` fill. */
export function textOn(fill: string): string {
  const [red = 0, green = 0, blue = 0] = channels(fill).map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 ? "#000000" : "#ffffff";
}

export const FONT_FAMILY = 'Roboto, "Helvetica Neue", Arial, sans-serif';

/** Follows TensorBoard's theme, or the system's when there is no page around ours. */
export function followTheme(): void {
  if (host && host !== window) {
    const { body } = host.document;
    const update = () => (dark.value = body.classList.contains("dark-mode"));
    new MutationObserver(update).observe(body, { attributeFilter: ["class"] });
    update();
    borrowFonts(host);
  } else {
    const preference = matchMedia("(prefers-color-scheme: dark)");
    preference.addEventListener("change", () => (dark.value = preference.matches));
    dark.value = preference.matches;
  }
  effect(() => {
    const { style } = document.documentElement;
    style.colorScheme = dark.value ? "dark" : "light";
    style.fontFamily = FONT_FAMILY;
    for (const [name, color] of Object.entries(palette.value)) {
      style.setProperty(variable(name), color);
    }
  });
}

/** TensorBoard serves Roboto, but its rules for it ignore `--path_prefix`. */
function borrowFonts({ document: page }: Window): void {
  const rules = [...page.querySelectorAll("style")].flatMap(
    ({ textContent }) => textContent.match(/@font-face\s*{[^}]*\/font-roboto\/[^}]*}/g) ?? [],
  );
  const style = document.createElement("style");
  const folder = new URL("font-roboto/", page.baseURI).href;
  style.textContent = rules
    .join("")
    .replace(/url\(\/font-roboto\/(.*?)\)/g, (_, file) => `url("${folder}${file}")`);
  document.head.append(style);
  // The fonts that stand in for it have no medium weight.
  if (rules.length) document.documentElement.style.setProperty("--heading", "500");
}

function variable(name: string): string {
  return `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

export function channels(color: string): number[] {
  return [1, 3, 5].map((start) => parseInt(color.slice(start, start + 2), 16));
}
