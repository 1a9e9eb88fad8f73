import { call, download, send } from "./api.js";
import { badge, button, empty, fill, h, row, table, when } from "./dom.js";

const MOST_ROWS = 200;
const RECONNECT_MS = 2000;

const cells = (event) => [
  when(event.time),
  event.type,
  event.decision && badge(event.decision, event.decision),
  event.person_id ?? (event.person_ref && h("span.quiet", {}, "erased")),
  event.score != null && [event.score.toFixed(2), event.threshold && h("span.quiet", {}, ` / ${event.threshold.toFixed(2)}`)],
  event.key_name,
  event.reason,
];

export async function eventsPage(page, signal) {
  const { items } = await call("GET", "events", { signal });
  const list = table(["Time", "Event", "Decision", "Person", "Score / threshold", "Key", "Reason"], items.map(cells));
  const rows = list.querySelector("tbody"), status = h("div"), link = h("span", { role: "status" });
  const nothing = empty("No events yet. Decisions and changes appear here as they happen.");
  nothing.hidden = items.length > 0;
  const exporting = button("Export as CSV", status, () => download("events/export", "events.csv"), ".link");
  fill(page, h("section.card", {}, h("div.row", {}, link, exporting), status, list, nothing));

  let last = items[0]?.sequence ?? 0;
  while (!signal.aborted) {
    try {
      const response = await send("GET", "events/stream", { signal, headers: { "Last-Event-ID": last } });
      fill(link, badge("good", "Live"));
      for await (const event of messages(response)) {
        last = event.sequence;
        nothing.hidden = true;
        rows.prepend(row(cells(event)));
        rows.children[MOST_ROWS]?.remove();
      }
    } catch {
      // The badge below says so, and the loop tries again.
    }
    fill(link, badge("warn", "Reconnecting"));
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

// EventSource cannot send a key, so the stream is read here.
async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice("data: ".length)));
  }
}
