// Follows the event stream, and resumes it where it broke off.

import { SILENT, trouble } from "./connection.js";
import { useEffect } from "./html.js";
import { useSession } from "./session.js";
import { pause, shared, useShared, useTied } from "./state.js";

const RECONNECT_MS = 1500;
const LONGEST_SILENCE_MS = 16_000; // The service sends something about every 10 s.

// A browser opens six connections to a host at most, so tabs in the background must not each hold one.
const tabHidden = shared(document.hidden);
document.addEventListener("visibilitychange", () => tabHidden.set(document.hidden));

/** Hands over the events that follow the sequence number `after`, once that is known. Returns whether it is live. */
export function useLiveEvents(query, after, onEvents) {
  const { api } = useSession();
  const isSilent = useShared(trouble) === SILENT;
  const isHidden = useShared(tabHidden);
  const subject = [JSON.stringify(query), after];
  const [position] = useTied({ last: after }, subject);
  const [isOpen, setOpen] = useTied(false, [position, isSilent, isHidden]);

  useEffect(() => {
    if (after === undefined || isSilent || isHidden) return;
    const leaving = new AbortController();

    (async () => {
      while (!leaving.signal.aborted) {
        await follow(api, query, position.last, leaving.signal, (events) => {
          setOpen(true);
          position.last = events.at(-1)?.sequence ?? position.last;
          if (events.length) onEvents(events);
        }).catch(() => {}); // The badge says so, and the loop tries again.
        setOpen(false);
        await pause(RECONNECT_MS);
      }
    })();
    return () => leaving.abort();
  }, [position, isSilent, isHidden]);

  return isOpen;
}

// EventSource cannot send a key, so the stream is read here.
async function follow(api, query, last, leaving, onEvents) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let timer = watch();
  try {
    const signal = AbortSignal.any([leaving, silence.signal]);
    const response = await api.send("GET", "events/stream", { query, signal, headers: { "Last-Event-ID": last } });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(timer);
      timer = watch();
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop();
      onEvents(lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6))));
    }
  } finally {
    clearTimeout(timer);
  }
}
