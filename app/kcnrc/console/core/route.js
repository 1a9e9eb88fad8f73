// The address names the screen, as in #events?door=front. The browser keeps a history of it, so it names no person.

import { shared } from "./state.js";

function current() {
  const [screen, query] = location.hash.slice(1).split("?");
  return { screen, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = shared(current());
export const linkTo = (screen, parameters) => `#${screen}?${new URLSearchParams(parameters)}`;

addEventListener("hashchange", () => route.set(current()));
