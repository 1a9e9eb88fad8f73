import { only, useForm } from "../../core/forms.js";
import { html, useState } from "../../core/html.js";
import { announce } from "../../core/messages.js";
import { ask, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button, Field, Form, Select, Submit } from "../../parts/controls.js";
import { Dialog } from "../../parts/dialog.js";
import { Card, Loaded, Outcome, Table } from "../../parts/layout.js";
import { commaList, count, slugOf, TIME_ZONE } from "../../words/format.js";
import { hoursInWords, WEEKDAYS } from "../../words/terms.js";

const DAYS = Object.keys(WEEKDAYS);
const OFFICE_HOURS = Object.fromEntries(DAYS.slice(0, 5).map((day) => [day, ["08:00-18:00"]]));
const NEW = { name: "", timezone: TIME_ZONE, weekly: OFFICE_HOURS, holidays: [] };

export function Schedules({ doors }) {
  const { api, isOwner } = useSession();
  const schedules = useReply((signal) => api.list("schedules", {}, signal), [], { everyMs: 15_000 });
  const [open, setOpen] = useState(null);

  const usersOf = ({ id }) => doors.filter((door) => Object.values(door.schedules).includes(id));
  const columns = {
    Schedule: ({ id, name }) =>
      isOwner ? html`<${Button} kind="link" onClick=${() => setOpen({ id })}>${name || id}<//>` : name || id,
    Hours: ({ weekly }) => hoursInWords(weekly),
    "Time zone": ({ timezone }) => timezone,
    Closed: ({ holidays }) => holidays.length > 0 && count(holidays.length, "holiday"),
    Doors: (schedule) =>
      usersOf(schedule)
        .map((door) => door.name || door.id)
        .join(", ") || "None yet",
  };
  const draw = (items) => items.length > 0 && html`<${Table} label="Schedules" columns=${columns} items=${items} />`;

  return html`
    <${Card} title="Schedules" aside=${isOwner && html`<${Button} onClick=${() => setOpen({})}>Add a schedule<//>`}>
      <p class="hint">A schedule limits a group to certain hours. Give it to a group in a door's settings.</p>
      <${Loaded} reply=${schedules}>${draw}<//>
    <//>
    ${
      open &&
      html`<${ScheduleDialog} key=${open} id=${open.id} onChanged=${schedules.refresh}
        onClose=${() => setOpen((now) => (now === open ? null : now))} />`
    }`;
}

function ScheduleDialog({ id, onChanged, onClose }) {
  const { api } = useSession();
  const reply = useReply((signal) => (id ? api.get(`schedules/${id}`, {}, signal) : NEW), [id]);
  function finish(words) {
    onChanged();
    onClose();
    announce("good", words);
  }
  return html`
    <${Dialog} title=${id ? `Schedule ${id}` : "New schedule"} onClose=${onClose}>
      <${Loaded} reply=${reply}>${(schedule) => html`<${ScheduleForm} schedule=${schedule} finish=${finish} />`}<//>
    <//>`;
}

function ScheduleForm({ schedule, finish }) {
  const { api } = useSession();
  const form = useForm("Schedule", {
    name: schedule.name ?? "",
    timezone: schedule.timezone,
    holidays: schedule.holidays.join("\n"),
    ...Object.fromEntries(DAYS.map((day) => [`weekly.${day}`, schedule.weekly[day]?.join(", ") ?? ""])),
  });
  const { name, timezone, holidays } = form.values;
  const id = schedule.id ?? form.values.id ?? slugOf(name);
  const hoursOn = (day) => commaList(form.values[`weekly.${day}`].replace(/ *[-–] */g, "-"));
  const zones = [...new Set([schedule.timezone, "UTC", ...Intl.supportedValuesOf("timeZone")])].sort();

  async function save() {
    const weekly = only(Object.fromEntries(DAYS.map((day) => [day, hoursOn(day)])), (_, hours) => hours.length);
    const fields = { name: name.trim() || null, timezone, weekly, holidays: commaList(holidays) };
    const isEdited = (field) => Object.keys(form.changed).some((edited) => edited.startsWith(field));
    if (schedule.id) await api.patch(`schedules/${id}`, only(fields, isEdited));
    else await api.post("schedules", { id, ...fields });
    finish(`The schedule ${id} is saved.`);
  }

  async function remove() {
    ask(`Delete the schedule ${id}?`);
    await api.delete(`schedules/${id}`);
    finish(`The schedule ${id} is deleted.`);
  }

  const dayField = (day) =>
    html`<${Field} label=${WEEKDAYS[day]} placeholder="Closed" ...${form.field(`weekly.${day}`)} />`;
  return html`
    <${Form} form=${form} save=${save}>
      <div class="fields">
        <${Field} label="Name" maxlength="200" ...${form.field("name")} />
        ${!schedule.id && html`<${Field} label="Id" required ...${form.field("id")} value=${id} />`}
        <${Select} label="Time zone" options=${zones} ...${form.field("timezone")} />
      </div>
      <p class="hint">Write hours as 08:00-12:00, 13:00-18:00. A night is 22:00-06:00, and a whole day 00:00-24:00.</p>
      <div class="fields filters">
        ${DAYS.map(dayField)}
      </div>
      <${Field} as="textarea" label="Holidays" rows="3" hint="Closed all day. One date a line, as 2027-12-25."
        ...${form.field("holidays")} />
      <div class="row">
        <${Submit} form=${form}>Save<//>
        ${schedule.id && html`<${Button} kind="bad" busy=${form.busy} onClick=${() => form.run(remove)}>Delete<//>`}
      </div>
      <${Outcome} of=${form} />
    <//>`;
}
