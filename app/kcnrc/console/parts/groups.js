// Groups are matched letter for letter, so the known ones are offered, and a new name is looked over.

import { html } from "../core/html.js";
import { ask, useReply } from "../core/requests.js";
import { useSession } from "../core/session.js";
import { commaList } from "../words/format.js";
import { Choices, Field } from "./controls.js";
import { Notice } from "./layout.js";

const folded = (name) =>
  name
    .normalize("NFKD")
    .replace(/[\p{M}\s_-]/gu, "")
    .toLowerCase()
    .replace(/s$/, "");

export function useGroups(gallery) {
  const { api } = useSession();
  return useReply((signal) => api.list("groups", { gallery }, signal), [gallery], { everyMs: 15_000 });
}

/** For a form with the list `name` and the text `new_groups`. With `all`, as for a door, null admits everyone. */
export function GroupsField({ form, name, groups, legend, all, disabled }) {
  const known = groups.value ?? [];
  const typed = commaList(form.values.new_groups ?? "").filter((one) => !known.some(({ id }) => id === one));
  const news = all ? "Nobody is in it yet." : "No door names it yet, so it opens only doors that admit everyone.";
  const warnings = typed.map((one) => slipIn(one, known) ?? `“${one}” is a new group. ${news}`);
  return html`
    <${Choices} legend=${legend} all=${all} disabled=${disabled} options=${known.map(({ id }) => id)}
      ...${form.field(name)}
      value=${all && form.values.new_groups?.trim() ? (form.values[name] ?? []) : form.values[name]}
      onChange=${(chosen) => {
        if (!chosen) form.drop(["new_groups"]);
        form.set(name, chosen);
      }}>
      ${!disabled && html`<${Field} label="New groups" hint="With commas between." ...${form.field("new_groups")} />`}
      ${warnings.map((words) => html`<${Notice} kind="warn">${words}<//>`)}
    <//>`;
}

/** The ticked and the typed groups together. Asks first if a typed one looks like a slip. */
export function chosenGroups(form, name, groups) {
  const typed = commaList(form.values.new_groups ?? "");
  const slips = typed.map((one) => slipIn(one, groups.value ?? [])).filter(Boolean);
  if (slips.length) ask(`${slips.join("\n")}\n\nSave it as typed?`);
  return typed.length ? [...new Set([...(form.values[name] ?? []), ...typed])] : form.values[name];
}

function slipIn(name, known) {
  if (known.some(({ id }) => id === name)) return null;
  if (/[;|]/.test(name)) return `“${name}” would be one group of that name. Put commas between groups.`;
  if (/^(all|any|every(one|body)|\*)$/i.test(name)) return `“${name}” would be a group of that name, not all groups.`;
  const twin = known.find(({ id }) => folded(id) === folded(name));
  return (
    twin && `“${name}” is not the group “${twin.id}”, and doors tell them apart. Tick “${twin.id}” if you mean it.`
  );
}
