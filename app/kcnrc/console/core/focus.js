/** A `ref` for an answer, which may appear beyond the edge of a small screen. */
export const bringIntoView = (element) => element?.scrollIntoView({ block: "nearest" });

/** When the focused element goes, as a Remove button does, focus moves to what held it and not to the page's top. */
export function keepFocus() {
  let path = [];
  document.addEventListener("focusin", (event) => {
    path = event.composedPath();
  });
  new MutationObserver(() => {
    if (document.activeElement !== document.body || path[0]?.isConnected) return;
    const holder = path.find((node) => node.isConnected && node.matches?.("li, tr, form, section, dialog, main"));
    if (!holder) return;
    holder.tabIndex = -1;
    holder.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
