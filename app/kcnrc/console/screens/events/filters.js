// The filters of the Events screen, and the query that they make.

import { html, useRef, useState } from "../../core/html.js";
import { useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { useSettled } from "../../core/state.js";
import { Button, Check, Field, Select } from "../../parts/controls.js";
import { EVENT_TITLES } from "../../words/events.js";
import { named } from "../../words/format.js";
import { problemWith } from "../../words/problems.js";
import { DECISIONS } from "../../words/terms.js";

export const NO_FILTERS = { door: "", person_id: "", decision: "", type: "", from: "", to: "" };
const ANY = ["", "Any"];

export function useQuery({ door, person_id, decision, type, from, to, inGallery, withViews }) {
  const { gallery } = useSession();
  return {
    gallery: inGallery ? gallery : null, // Keys, schedules and lockdowns belong to none.
    door: useSettled(door.trim()),
    person_id: useSettled(person_id.trim()),
    decision,
    type,
    reads: Boolean(withViews) || type.endsWith(".read"), // A list of people makes dozens of these.
    since: localMidnight(from, 0),
    until: localMidnight(to, 1),
  };
}

/** By the calendar, as a day on which the clocks change does not have 24 hours. */
function localMidnight(day, daysLater) {
  if (!day) return null;
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.toISOString();
}

export function Filters({ filters, change, doors, events, problem }) {
  const { isAdmin, gallery, galleries } = useSession();
  const seen = useSeen(events);
  const field = (name) => ({
    value: filters[name],
    onChange: (value) => change({ [name]: value }),
    error: problem?.field === name && problem.message,
  });
  const doorIds = [...new Set([...doors.map(({ id }) => id), ...seen.doors, filters.door])].filter(Boolean);
  const doorOption = (id) => [id, named(doors.find((door) => door.id === id) ?? { id })];
  const decisions = Object.entries(DECISIONS).filter(([name]) => name !== "no_face"); // Which is never an event.
  const isBackwards = filters.from && filters.to && filters.to < filters.from;

  return html`
    <div class="fields filters events">
      ${
        isAdmin
          ? html`<${Select} label="Door" options=${[ANY, ...doorIds.map(doorOption)]} ...${field("door")} />`
          : html`
            <${Field} label="Door" list="doors" placeholder="Any" ...${field("door")} />
            <datalist id="doors">${[...seen.doors].map((id) => html`<option value=${id} />`)}</datalist>`
      }
      <${Field} label="Person" type="search" placeholder="Id or name" maxlength="200" ...${field("person_id")} />
      <${Select} label="Decision" options=${[ANY, ...decisions]} ...${field("decision")} />
      <${Select} label="Kind" options=${[ANY, ...Object.entries(EVENT_TITLES)]} ...${field("type")} />
      <${Day} label="From" ...${field("from")} />
      <${Day} label="To" ...${field("to")} error=${isBackwards && "This is before the first day."} />
    </div>
    <${Namesakes} text=${filters.person_id.trim()} seen=${seen.people} onChoose=${(id) => change({ person_id: id })} />
    <div class="choices">
      <${Check} label="Include views of faces and snapshots" ...${field("withViews")} />
      ${galleries.length > 1 && html`<${Check} label="Only the gallery ${gallery}" ...${field("inGallery")} />`}
    </div>`;
}

/** Passes on only whole, possible days, and says so of any other. */
function Day({ value, onChange, error, label }) {
  const [invalid, setInvalid] = useState(null);
  function read({ target }) {
    setInvalid(target.validity.valid ? null : { text: target.value, words: problemWith(target).message });
    if (target.validity.valid && target.value !== value) onChange(target.value);
  }
  return html`
    <${Field} label=${label} type="date" value=${invalid?.text ?? value} error=${invalid?.words ?? error}
      onInput=${read} onBlur=${read} />`;
}

/** The API filters by id, and people know names. */
function Namesakes({ text, seen, onChoose }) {
  const { api, isAdmin } = useSession();
  const search = useSettled(text);
  const find = (signal) => (isAdmin && search ? api.list("people", { search, limit: 8 }, signal) : []);
  const { value: found = [] } = useReply(find, [api, search]);
  const fitting = [...seen.values()].filter((person) => named(person).toLowerCase().includes(search.toLowerCase()));
  const people = [...new Map([...found, ...fitting].map((person) => [person.id, person])).values()];
  if (!search || !people.length || people.some(({ id }) => id === search)) return null;
  return html`
    <div class="row" role="group" aria-label="People who fit">
      <span class="hint">Choose whom you mean:</span>
      ${people.slice(0, 8).map((person) => html`<${Button} onClick=${() => onChoose(person.id)}>${named(person)}<//>`)}
    </div>`;
}

/** An auditor's key can list neither doors nor people, so those of the events shown so far are offered. */
function useSeen(events = []) {
  const seen = useRef({ doors: new Set(), people: new Map() }).current;
  for (const { door, person_id: id, person_name: name } of events) {
    if (door) seen.doors.add(door);
    if (id) seen.people.set(id, { id, name });
  }
  return seen;
}
