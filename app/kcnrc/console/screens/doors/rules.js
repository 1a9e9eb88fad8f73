// The first step: the door's name, and whom it admits when.

import { isSame, only, useForm } from "../../core/forms.js";
import { html } from "../../core/html.js";
import { announce } from "../../core/messages.js";
import { ask, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button, Field, Form, Select, Submit } from "../../parts/controls.js";
import { chosenGroups, GroupsField, useGroups } from "../../parts/groups.js";
import { Outcome } from "../../parts/layout.js";
import { commaList, slugOf } from "../../words/format.js";
import { Problem } from "../../words/problems.js";

const LIVENESS = {
  enforce: "Refuse pictures of faces",
  report: "Only report them",
  off: "Off, for an infrared camera",
};

export function RulesStep({ door, change, next }) {
  const { api, gallery, galleries } = useSession();
  const saved = door ?? {
    name: null,
    gallery,
    allowed_groups: null,
    schedules: {},
    liveness: "enforce",
    snapshot_days: 0,
  };
  const form = useForm(door?.id ?? "New door", saved);
  const { values } = form;
  const groups = useGroups(values.gallery);
  const id = values.id ?? slugOf(values.name ?? "");

  function fields() {
    const allowed_groups = chosenGroups(form, "allowed_groups", groups);
    if (allowed_groups?.length === 0) {
      throw new Problem("Choose “Everyone”, or at least one group.", { field: "allowed_groups" });
    }
    return {
      name: values.name?.trim() || null,
      gallery: values.gallery,
      allowed_groups,
      schedules: only(values.schedules, (group, schedule) => schedule && allowed_groups?.includes(group)),
      liveness: values.liveness,
      snapshot_days: Number(values.snapshot_days),
    };
  }

  async function save() {
    if (door) await change(only(fields(), (name, value) => !isSame(value, door[name])));
    // It unlocks nothing until its installer has seen what the camera sees.
    else await api.post("doors", { id, mode: "observe", ...fields() });
    if (door) announce("good", `${values.name || id} is saved.`);
    next(id);
  }

  async function remove() {
    ask(`Delete ${door.name || id}? Its keys stop working at once. Its events stay.`);
    await api.delete(`doors/${id}`);
    announce("good", `${door.name || id} is deleted.`);
    location.hash = "#doors";
  }

  return html`
    <${Form} form=${form} save=${save}>
      <div class="fields">
        <${Field} label="Name" maxlength="200" ...${form.field("name")} />
        ${
          !door &&
          html`<${Field} label="Id" required hint="It cannot be changed later."
          ...${form.field("id")} value=${id} />`
        }
        ${galleries.length > 1 && html`<${Select} label="Looks in" options=${galleries} ...${form.field("gallery")} />`}
      </div>
      <${GroupsField} form=${form} name="allowed_groups" legend="Admits" all="Everyone" groups=${groups} />
      <${Hours} form=${form} />
      <div class="fields">
        <${Select} label="Liveness" options=${Object.entries(LIVENESS)} ...${form.field("liveness")} />
        <${Field} label="Days to keep snapshots" type="number" required min="0" max="365"
          hint="The face of each refused attempt. 0 keeps none." ...${form.field("snapshot_days")} />
      </div>
      <div class="row">
        <${Submit} form=${form}>Save and continue<//>
        ${door && html`<${Button} kind="bad" busy=${form.busy} onClick=${() => form.run(remove)}>Delete door<//>`}
      </div>
      <${Outcome} of=${form} />
    <//>`;
}

function Hours({ form }) {
  const { api } = useSession();
  const { value: schedules = [] } = useReply((signal) => api.list("schedules", {}, signal), []);
  const { allowed_groups: ticked, new_groups = "", schedules: byGroup } = form.values;
  const admitted = [...(ticked ?? []), ...commaList(new_groups)];
  if (!schedules.length) return null;
  if (!admitted.length)
    return html`<p class="hint">Everyone is admitted at all hours. Tick groups to give them hours.</p>`;
  const options = [["", "All hours"], ...schedules.map(({ id, name }) => [id, name || id])];
  const choice = (group) => html`
    <${Select} key=${group} label="Hours for ${group}" options=${options}
      value=${Object.hasOwn(byGroup, group) ? byGroup[group] : ""}
      onChange=${(schedule) => form.set("schedules", { ...byGroup, [group]: schedule })} />`;
  return html`<div class="fields">${[...new Set(admitted)].map(choice)}</div>`;
}
