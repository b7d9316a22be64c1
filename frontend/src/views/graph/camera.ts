/** Which part of the picture is on screen. */
import { signal } from "@preact/signals";
import { centerOf, READABLE, type Point, type Rect, type Size } from "./geometry";

const [FARTHEST, NEAREST] = [0.05, 2.5];
const LARGEST_FIT = 1.15;
const MARGIN = 14;

/** How much of a picture fits on a screen at a readable scale. */
export function roomOn({ width, height }: Size): Size {
  const shown = (length: number) => Math.round(Math.max(length - 2 * MARGIN, 0) / READABLE);
  return { width: shown(width), height: shown(height) };
}

export class Camera {
  /** A point of the picture is on screen at `point * scale + offset`. */
  readonly view = signal({ x: 0, y: 0, scale: 1 });
  screen: Size = { width: 0, height: 0 };

  pan(x: number, y: number): void {
    const view = this.view.peek();
    this.view.value = { ...view, x: view.x + x, y: view.y + y };
  }

  zoom(factor: number, around: Point = this.middle()): void {
    const { x, y, scale } = this.view.peek();
    const held = { x: (around.x - x) / scale, y: (around.y - y) / scale };
    this.place(held, around, Math.min(Math.max(scale * factor, FARTHEST), NEAREST));
  }

  fit(whole: Rect): void {
    this.place(centerOf(whole), this.middle(), Math.max(this.fitting(whole), FARTHEST));
  }

  /** Centres a box at a readable scale, as far as that leaves no side of the screen empty. */
  lookAt(rect: Rect, whole: Rect): void {
    const scale = Math.max(this.fitting(whole), READABLE);
    this.place(centerOf(rect), this.middle(), scale);
    const shown = this.onScreen(whole);
    const settle = (start: number, length: number, room: number) =>
      length <= room
        ? (room - length) / 2 - start
        : Math.min(MARGIN - start, 0) || Math.max(room - MARGIN - start - length, 0);
    const { width, height } = this.screen;
    this.pan(settle(shown.x, shown.width, width), settle(shown.y, shown.height, height));
    this.bringIn(rect);
  }

  /** Pans as little as shows a box, or its top if it is too large. */
  bringIn(rect: Rect): void {
    const shown = this.onScreen(rect);
    const nudge = (start: number, length: number, room: number) =>
      Math.max(MARGIN - start, Math.min(room - MARGIN - start - length, 0));
    const { width, height } = this.screen;
    const across = shown.width > width ? 0 : nudge(shown.x, shown.width, width);
    this.pan(across, nudge(shown.y, shown.height, height));
  }

  /** Follows a box that a new layout has moved, so that it stays where it was on screen. */
  follow(before: Rect, after: Rect): void {
    const { scale } = this.view.peek();
    this.pan((centerOf(before).x - centerOf(after).x) * scale, (before.y - after.y) * scale);
  }

  private onScreen({ x, y, width, height }: Rect): Rect {
    const view = this.view.peek();
    const { scale } = view;
    return {
      x: x * scale + view.x,
      y: y * scale + view.y,
      width: width * scale,
      height: height * scale,
    };
  }

  private fitting({ width, height }: Size): number {
    const room = (length: number) => length - 2 * MARGIN;
    return Math.min(
      room(this.screen.width) / width,
      room(this.screen.height) / height,
      LARGEST_FIT,
    );
  }

  private middle(): Point {
    return { x: this.screen.width / 2, y: this.screen.height / 2 };
  }

  private place(point: Point, onScreen: Point, scale: number): void {
    this.view.value = { x: onScreen.x - point.x * scale, y: onScreen.y - point.y * scale, scale };
  }
}
