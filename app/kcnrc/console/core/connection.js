// Whether the service answers. A frozen one closes no connection, so only asking again and again can tell.

import { plain } from "../words/problems.js";
import { pause, shared } from "./state.js";

const EVERY_MS = 2000;
const PATIENCE_MS = 5000;

export const SILENT = "The service is not answering, so what you see may be out of date. Trying again…";
/** Null, or what is wrong in words. */
export const trouble = shared(null);

export async function watchConnection() {
  for (;;) {
    const found = await findTrouble().catch(() => SILENT);
    if (found !== trouble.get()) trouble.set(found);
    await pause(EVERY_MS);
  }
}

async function findTrouble() {
  const response = await fetch("readyz", { signal: AbortSignal.timeout(PATIENCE_MS) });
  const { detail } = await response.json();
  return response.ok ? null : `The service is not ready. ${plain(detail)}`;
}
