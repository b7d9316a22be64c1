function findHost(): Window {
  // A report, or `opclock view`, may be framed by a page that is not TensorBoard.
  if ("standalone" in document.documentElement.dataset) return window;
  try {
    // Reading a page of another origin throws.
    return window.parent.document.body ? window.parent : window;
  } catch {
    return window;
  }
}

/** The page that owns the address bar and the theme: TensorBoard, around our frame. */
export const host: Window | undefined = typeof window === "undefined" ? undefined : findHost();
