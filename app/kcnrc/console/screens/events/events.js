import { download } from "../../core/files.js";
import { html, useState } from "../../core/html.js";
import { useAction, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { useTied } from "../../core/state.js";
import { Button } from "../../parts/controls.js";
import { Dialog } from "../../parts/dialog.js";
import { Card, Decision, Empty, LiveBadge, Loaded, Outcome, Table } from "../../parts/layout.js";
import { StoredPicture } from "../../parts/pictures.js";
import { detailsOf, personOf, titleOf } from "../../words/events.js";
import { count, TIME_ZONE, when } from "../../words/format.js";
import { Filters, NO_FILTERS, useQuery } from "./filters.js";
import { useTrail } from "./trail.js";

const Snapshot = ({ of }) =>
  html`<${StoredPicture} path="events/${of.id}/snapshot" alt="Snapshot of ${when(of.time)}" />`;

export function Events({ parameters: { door = "" } }) {
  const { api, isAdmin, isOwner } = useSession();
  const [filters, setFilters] = useTied({ ...NO_FILTERS, door }, [door]);
  const [enlarged, setEnlarged] = useState(null);
  const change = (some) => setFilters((now) => ({ ...now, ...some }));
  const query = useQuery(filters);
  const { reply, isLive, paging, showOlder } = useTrail(query);

  const { value: doors = [] } = useReply((signal) => (isAdmin ? api.list("doors", {}, signal) : []), []);
  const { value: keys = [] } = useReply((signal) => (isOwner ? api.list("keys", {}, signal) : []), []);
  const keyNames = Object.fromEntries(keys.map(({ id, name }) => [id, name]));

  const exporting = useAction("Export of events", [JSON.stringify(query)]);
  async function exportAll() {
    const name = ["events", query.door, query.decision, filters.from, filters.to];
    const csv = await api.blob("events/export", { ...query, timezone: TIME_ZONE });
    return `Exported as ${download(csv, name, "csv")}.`;
  }

  const columns = {
    Time: (event) => html`<time datetime=${event.time}>${when(event.time)}</time>`,
    Event: (event) => (event.decision ? html`<${Decision} of=${event.decision} />` : titleOf(event)),
    Door: (event) => doors.find(({ id }) => id === event.door)?.name || event.door,
    Person: (event) =>
      event.person_id
        ? html`
          ${event.type === "verify" && "Badge of "}
          <${Button} kind="link" title="Show only this person's events"
            onClick=${() => change({ person_id: event.person_id })}>${personOf(event)}<//>`
        : personOf(event),
    Details(event) {
      const lines = detailsOf(event, keyNames).map((line) => html`<div>${line}</div>`);
      if (!event.has_snapshot) return lines.length > 0 && lines;
      return html`
        <span class="person">
          <${Button} kind="picture" aria-label="Enlarge snapshot" onClick=${() => setEnlarged(event)}>
            <${Snapshot} of=${event} />
          <//>
          <div>${lines}</div>
        </span>`;
    },
    By: (event) => event.key_name ?? (event.decision ? "The camera" : "The service"),
  };

  const list = ({ items, next }) =>
    items.length
      ? html`
        <${Table} label="Events" columns=${columns} items=${items} />
        <div class="row">
          <p class="hint">${count(items.length, "event")}${next ? " so far" : ", and none older"}</p>
          ${next && html`<${Button} busy=${paging.busy} onClick=${showOlder}>Show older<//>`}
        </div>
        <${Outcome} of=${paging} />`
      : html`<${Empty}>No event fits. New ones appear here as they happen.<//>`;

  return html`
    <${Card}>
      <${Filters} filters=${filters} change=${change} doors=${doors} events=${reply.value?.items}
        problem=${reply.problem} />
      <div class="bar">
        <div class="row"><${LiveBadge} isLive=${isLive} /><span class="hint">Times are in ${TIME_ZONE}.</span></div>
        <div class="row">
          <${Button} kind="link" onClick=${() => setFilters(NO_FILTERS)}>Clear filters<//>
          <${Button} busy=${exporting.busy} onClick=${() => exporting.run(exportAll)}>Export as CSV<//>
        </div>
      </div>
      <${Outcome} of=${exporting} />
      ${!(reply.problem?.field in NO_FILTERS) && html`<${Loaded} reply=${reply}>${list}<//>`}
    <//>
    ${
      enlarged &&
      html`
        <${Dialog} title="At ${enlarged.door}, ${when(enlarged.time)}" onClose=${() => setEnlarged(null)}>
          <div class="enlarged"><${Snapshot} of=${enlarged} /></div>
        <//>`
    }`;
}
