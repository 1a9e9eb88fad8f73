import { html, useState } from "../../core/html.js";
import { useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { useSettled, useTied } from "../../core/state.js";
import { Button, Field, Select } from "../../parts/controls.js";
import { useGroups } from "../../parts/groups.js";
import { Card, Empty, Loaded, Table } from "../../parts/layout.js";
import { Portrait } from "../../parts/pictures.js";
import { when } from "../../words/format.js";
import { AccessBadge } from "./access.js";
import { PersonDialog } from "./person.js";

const PAGE = 50;
const ACCESS = { "": "Everyone", true: "With access now", false: "Without access now" };
const SORTS = { name: "Name", enrolment: "First enrolled" };

export function People() {
  const { api, gallery } = useSession();
  const [filters, setFilters] = useState({ search: "", group: "", has_access: "", sort: "name" });
  const [open, setOpen] = useState(null);
  const query = { ...filters, search: useSettled(filters.search) };
  const subject = Object.values(query);
  const [wanted, setWanted] = useTied(PAGE, subject);
  const people = useReply((signal) => firstPeople(api, query, wanted, signal), subject, { everyMs: 10_000 });
  const groups = useGroups(gallery);

  const filter = (name) => ({ value: filters[name], onChange: (value) => setFilters({ ...filters, [name]: value }) });
  const groupOptions = (groups.value ?? []).map(({ id, people }) => [id, `${id} (${people})`]);

  function showMore() {
    setWanted(wanted + PAGE);
    people.refresh();
  }

  function refresh() {
    people.refresh();
    groups.refresh();
  }

  const columns = {
    Person: (person) => html`
      <span class="person">
        <${Portrait} person=${person} />
        <span>
          <${Button} kind="link" onClick=${() => setOpen({ id: person.id })}>${person.name || person.id}<//>
          ${person.name && html`<br /><span class="hint">${person.id}</span>`}
        </span>
      </span>`,
    Groups: (person) => person.groups.join(", "),
    "Valid until": (person) => person.valid_until && when(person.valid_until),
    Consent: (person) => person.consent,
    Access: (person) => html`<${AccessBadge} person=${person} />`,
  };

  function list({ items, total, next }) {
    if (!total && (query.search || query.group || query.has_access)) return html`<${Empty}>Nobody fits that.<//>`;
    if (!total) return html`<${Empty}>Nobody is enrolled yet. <a href="#enrol">Enrol someone</a><//>`;
    return html`
      <${Table} label="People" columns=${columns} items=${items} />
      <div class="row">
        <p class="hint" role="status">${items.length} of ${total}</p>
        ${next && html`<${Button} onClick=${showMore}>Show more<//>`}
      </div>`;
  }

  return html`
    <${Card}>
      <div class="fields filters">
        <${Field} label="Search by name or id" type="search" maxlength="200" ...${filter("search")} />
        <${Select} label="Group" options=${[["", "Any"], ...groupOptions]} ...${filter("group")} />
        <${Select} label="Show" options=${Object.entries(ACCESS)} ...${filter("has_access")} />
        <${Select} label="Sort by" options=${Object.entries(SORTS)} ...${filter("sort")} />
      </div>
      <${Loaded} reply=${people}>${list}<//>
    <//>
    ${
      open &&
      html`<${PersonDialog} key=${open} id=${open.id} groups=${groups} onChanged=${refresh}
        onClose=${() => setOpen((now) => (now === open ? null : now))} />`
    }`;
}

/** Reads all that are shown again, so that a refresh keeps the list's length. */
async function firstPeople(api, query, wanted, signal) {
  const items = [];
  let page = {};
  do {
    const limit = Math.min(wanted - items.length, 1000);
    page = await api.get("people", { ...query, limit, cursor: page.next }, signal);
    items.push(...page.items);
  } while (page.next && items.length < wanted);
  return { ...page, items };
}
