// Preact, with templates in place of JSX. What a template interpolates is text, never markup.

// biome-ignore lint/correctness/noUnresolvedImports: Biome misses a default export that has no name.
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export * from "../vendor/hooks.js";
export { createContext, render } from "../vendor/preact.js";
export const html = htm.bind(h);
