// Reads the events that pass a filter: older ones page by page, and new ones as they happen.

import { useLiveEvents } from "../../core/live.js";
import { useAction, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { useTied } from "../../core/state.js";

const PAGE = 50;
const MOST_LIVE = 1000;

// Showing a face or a snapshot is itself an event, and a list of people makes dozens. The API cannot leave them out.
const VIEWS = ["face.read", "snapshot.read"];
const isWanted = (type, withViews) => withViews || !VIEWS.includes(type);

export function useTrail(query, withViews) {
  const { api } = useSession();
  const subject = [JSON.stringify(query), withViews];
  const wanted = (events) => events.filter(({ type }) => isWanted(type, withViews));

  async function readPage(cursor, signal) {
    const found = { items: [], next: cursor };
    let limit = PAGE;
    do {
      const page = await api.get("events", { ...query, limit, cursor: found.next }, signal);
      found.newest ??= page.items[0]?.sequence ?? 0;
      found.items.push(...wanted(page.items));
      found.next = page.next;
      limit = Math.min(4 * limit, 1000);
    } while (found.next && found.items.length < PAGE);
    return found.items.length > PAGE ? cutTo(PAGE, found) : found;
  }

  const first = useReply((signal) => readPage(undefined, signal), subject);
  const [changed, setList] = useTied(null, [first.value]);
  const change = (how) => setList((now) => how(now ?? first.value));
  const list = changed ?? first.value;

  const isLive = useLiveEvents(query, first.value?.newest, (events) =>
    change((now) => {
      const longer = { ...now, items: [...wanted(events).reverse(), ...now.items] };
      // A screen that is left open for weeks must not grow for ever, but what was paged to stays.
      return longer.items.length > MOST_LIVE && !now.isPaged ? cutTo(MOST_LIVE, longer) : longer;
    }),
  );

  const paging = useAction("Older events", subject);
  async function readOlder() {
    change((now) => ({ ...now, isPaged: true }));
    const { items, next } = await readPage(list.next);
    change((now) => ({ ...now, items: [...now.items, ...items], next }));
  }

  return { reply: { value: list, problem: first.problem }, isLive, paging, showOlder: () => paging.run(readOlder) };
}

const cutTo = (length, list) => ({
  ...list,
  items: list.items.slice(0, length),
  next: list.items[length - 1].sequence,
});

/** The CSV, less the rows that the screen hides. No field holds a line break, and none before `type` a comma. */
export async function exported(api, query, withViews, timezone) {
  const csv = await api.blob("events/export", { ...query, timezone });
  if (withViews) return csv;
  const rows = (await csv.text()).split(/(?<=\n)/);
  const cellsOf = (row) => row.replaceAll('"', "").split(",");
  const column = cellsOf(rows[0]).indexOf("type");
  const kept = rows.filter((row) => isWanted(cellsOf(row)[column], false));
  return new Blob(["\ufeff", ...kept], { type: "text/csv" }); // Decoding dropped the mark that Excel needs.
}
