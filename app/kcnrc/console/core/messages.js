// What must stay on screen, whichever screen that is, until it is dismissed.

import { shared } from "./state.js";

export const messages = shared([]);
export const issuedKeys = shared([]);

export const dismiss = (list, item) => list.set(list.get().filter((other) => other !== item));
export const showKeyOnce = (key) => issuedKeys.set([...issuedKeys.get(), key]);
export const dropGoodNews = () => messages.set(messages.get().filter(({ kind }) => kind !== "good"));

export function announce(kind, text) {
  dropGoodNews();
  messages.set([...messages.get(), { kind, text }]);
}
