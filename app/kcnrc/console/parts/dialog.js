import { html, useId, useLayoutEffect, useRef } from "../core/html.js";
import { dropGoodNews } from "../core/messages.js";
import { shared } from "../core/state.js";
import { Banners } from "./banners.js";
import { Button } from "./controls.js";

/** A modal dialog covers the page's banners, so it shows them in their place. */
export const dialogOpen = shared(false);

/** Open for as long as it is drawn, so that nothing of one use is left for the next. */
export function Dialog({ title, onClose, children }) {
  const dialog = useRef();
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    dropGoodNews();
    element.showModal();
    dialogOpen.set(true);
    return () => {
      element.close(); // Which gives the focus back to what opened it.
      dialogOpen.set(false);
    };
  }, []);

  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose}>
      <div class="stack">
        <div class="bar"><h2 id=${id}>${title}</h2><${Button} onClick=${onClose}>Close<//></div>
        <${Banners} />
        ${children}
      </div>
    </dialog>`;
}
