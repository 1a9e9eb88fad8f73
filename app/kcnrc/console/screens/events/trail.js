// Reads the events that pass a filter: older ones page by page, and new ones as they happen.

import { useLiveEvents } from "../../core/live.js";
import { useAction, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { useTied } from "../../core/state.js";

const PAGE = 50;
const MOST_LIVE = 1000;

export function useTrail(query) {
  const { api } = useSession();
  const subject = [JSON.stringify(query)];

  async function readPage(cursor, signal) {
    const { items, next } = await api.get("events", { ...query, limit: PAGE, cursor }, signal);
    return { items, next, newest: items[0]?.sequence ?? 0 };
  }

  const first = useReply((signal) => readPage(undefined, signal), subject);
  const [changed, setList] = useTied(null, [first.value]);
  const change = (how) => setList((now) => how(now ?? first.value));
  const list = changed ?? first.value;

  const isLive = useLiveEvents(query, first.value?.newest, (events) =>
    change((now) => {
      const longer = { ...now, items: [...events.toReversed(), ...now.items] };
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
