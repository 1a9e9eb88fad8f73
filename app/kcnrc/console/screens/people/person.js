// One person, read afresh each time that they are opened.

import { personPath } from "../../core/api.js";
import { download } from "../../core/files.js";
import { isSame, only, useForm } from "../../core/forms.js";
import { html } from "../../core/html.js";
import { announce } from "../../core/messages.js";
import { ask, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button, Field, Form, Submit } from "../../parts/controls.js";
import { Dialog } from "../../parts/dialog.js";
import { chosenGroups, GroupsField } from "../../parts/groups.js";
import { Badge, Facts, Loaded, Outcome } from "../../parts/layout.js";
import { facePath, StoredPicture } from "../../parts/pictures.js";
import { valueInWords } from "../../words/events.js";
import { fromLocalInput, named, TIME_ZONE, toLocalInput, when } from "../../words/format.js";
import { Problem } from "../../words/problems.js";
import { fieldInWords } from "../../words/terms.js";
import { AccessBadge, DoorsOf } from "./access.js";

const DATES = ["valid_from", "valid_until", "retain_until"];
const EDITABLE = ["name", "consent", "groups", "active", ...DATES];
const PENDING = " They no longer match, and the last traces are being removed.";

export function PersonDialog({ id, onClose, onChanged, groups }) {
  const { api } = useSession();
  const reply = useReply((signal) => api.get(personPath(id), {}, signal), [id]);

  function show(person) {
    reply.set(person);
    onChanged();
  }

  function onErased() {
    onClose();
    onChanged();
  }

  return html`
    <${Dialog} title=${named(reply.value ?? { id })} onClose=${onClose}>
      <${Loaded} reply=${reply}>${(person) => html`<${Person} ...${{ person, groups, show, onErased }} />`}<//>
    <//>`;
}

function Person({ person, groups, show, onErased }) {
  const { api, isAdmin, gallery } = useSession();
  const path = personPath(person.id);
  const form = useForm(named(person), {
    name: person.name ?? "",
    consent: person.consent ?? "",
    groups: person.groups,
    new_groups: "",
    ...Object.fromEntries(DATES.map((name) => [name, toLocalInput(person[name])])),
  });

  function edited() {
    const { groups: ticked, new_groups, ...texts } = form.changed;
    const sent = ([name, text]) => [name, DATES.includes(name) ? fromLocalInput(text) : text.trim() || null];
    const fields = Object.fromEntries(Object.entries(texts).map(sent));
    return ticked || new_groups ? { ...fields, groups: chosenGroups(form, "groups", groups) } : fields;
  }

  /** Sends the edits too, whichever button was pressed. */
  async function save(more) {
    const body = { ...edited(), ...more };
    if (!Object.keys(body).length) return "Nothing was changed.";
    try {
      show(await api.patch(path, { ...body, expected: only(person, (name) => name in body) }));
    } catch (problem) {
      throw problem.code === "changed_meanwhile" ? await showTheirChanges() : problem;
    }
    return "Saved.";
  }

  async function showTheirChanges() {
    const latest = await api.get(path);
    const theirs = EDITABLE.filter((name) => !isSame(latest[name], person[name]));
    form.drop(theirs);
    show(latest);
    const what = theirs.map((name) => `“${fieldInWords(name)}”`).join(" and ") || "this person";
    return new Problem(`Not saved: someone else changed ${what} meanwhile. Look over their change, then save again.`);
  }

  async function switchAccess() {
    if (!person.active) ask(`Give ${named(person)} their access back?`);
    const result = person.active ? "They are suspended." : "They are no longer suspended.";
    if (isAdmin) return `${await save({ active: !person.active })} ${result}`;
    show((await api.post(`${path}/restrict`, { active: false })).person);
    return `${result} Only an administrator can reactivate them.`;
  }

  async function removeFace(face) {
    ask("Remove this face for good?");
    await api.delete(`${path}/faces/${face.id}`);
    // Only the faces: the other fields stay as last seen, so that a colleague's change is still noticed on saving.
    show({ ...person, faces: (await api.get(path)).faces });
    return "The face is removed.";
  }

  const exportAll = async () =>
    `Exported as ${download(await api.blob(`${path}/export`), ["person", gallery, person.id], "json")}.`;

  async function erase() {
    ask(`Erase ${named(person)} and all their faces? This cannot be undone.`);
    const { erasure } = await api.delete(path);
    onErased();
    announce("good", `${named(person)} is erased.${erasure === "pending" ? PENDING : ""}`);
  }

  const face = (one, index) => html`
    <li key=${one.id}>
      <${StoredPicture} path=${facePath(person, one)} alt=${one.learned ? "A learned face" : "An enrolled face"} />
      ${one.learned && html`<${Badge} kind="quiet">Learned<//>`}
      ${!one.usable && html`<${Badge} kind="warn">Unusable<//>`}
      <${Button} kind="link" aria-label="Remove face ${index + 1}" busy=${form.busy}
        onClick=${() => form.run(() => removeFace(one))}>Remove<//>
    </li>`;
  const field = (name, attributes) =>
    html`<${Field} label=${fieldInWords(name)} readOnly=${!isAdmin} ...${attributes} ...${form.field(name)} />`;
  const facts = [
    ["Access", html`<${AccessBadge} person=${person} />`],
    ["Enrolled", when(person.created_at)],
    ["Roster", person.source && `${person.source}${person.listed ? "" : ", which no longer lists them"}`],
  ];
  const metadata = Object.entries(person.metadata).map(([name, value]) => [name, valueInWords("", value)]);

  return html`
    <ul class="tray" aria-label="Faces">${person.faces.map(face)}</ul>
    <${Facts} of=${facts} />
    <${Form} form=${form} save=${() => isAdmin && save()}>
      <div class="fields">
        ${field("name", { maxlength: 200 })}
        ${field("consent", { maxlength: 200, placeholder: "None on record" })}
      </div>
      <${GroupsField} form=${form} name="groups" legend="Groups" groups=${groups} disabled=${!isAdmin} />
      <div class="fields">${DATES.map((name) => field(name, { type: "datetime-local" }))}</div>
      <p class="hint">Times are in ${TIME_ZONE}.</p>
      <div class="row">
        ${isAdmin && html`<${Submit} form=${form}>Save<//>`}
        ${
          (isAdmin || person.active) &&
          html`<${Button} busy=${form.busy} onClick=${form.submit(switchAccess)}>
            ${person.active ? "Suspend" : "Reactivate"}
          <//>`
        }
        ${
          isAdmin &&
          html`
            <${Button} busy=${form.busy} onClick=${() => form.run(exportAll)}>Export<//>
            <${Button} kind="bad" busy=${form.busy} onClick=${() => form.run(erase)}>Erase<//>`
        }
      </div>
      <${Outcome} of=${form} />
    <//>
    <${DoorsOf} person=${person} />
    ${metadata.length > 0 && html`<h3>Metadata</h3><${Facts} of=${metadata} />`}`;
}
