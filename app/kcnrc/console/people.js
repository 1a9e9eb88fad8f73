import { call, download, isAdmin, send } from "./api.js";
import { action, badge, button, commaList, empty, field, fill, h, notice, picture, reporting, table } from "./dom.js";

const DATES = { valid_from: "Valid from", valid_until: "Valid until", retain_until: "Erase on" };
const pathOf = (person) => `people/${encodeURIComponent(person.id)}`;

function accessBadge(person) {
  const now = new Date();
  if (!person.active) return badge("bad", "Suspended");
  if (person.valid_until && new Date(person.valid_until) <= now) return badge("bad", "Expired");
  if (person.valid_from && new Date(person.valid_from) > now) return badge("warn", "Not yet valid");
  return person.faces.some((face) => face.usable) ? badge("good", "Active") : badge("warn", "No face");
}

function asLocalInput(moment) {
  const date = new Date(moment);
  return moment && new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export async function peoplePage(page, signal) {
  let shown = [], newest = 0, typing;
  const status = h("div"), list = h("div.stack"), dialog = h("dialog", { "aria-label": "Person", onclose: () => reporting(status, load) });
  const search = field("Search by id or name", {
    type: "search", oninput() { clearTimeout(typing); typing = setTimeout(() => reporting(status, load), 200); },
  });

  async function load(cursor) {
    const mine = ++newest, text = search.lastChild.value;
    const { items, total, next } = await call("GET", "people", { query: { search: text, cursor, limit: 50 }, signal });
    if (mine !== newest) return;
    shown = cursor ? [...shown, ...items] : items;
    const open = (person) => button(person.id, status, () => { showPerson(dialog, person); dialog.showModal(); }, ".link");
    fill(list,
      total ? table(["Id", "Name", "Groups", "Faces", "Access"],
        shown.map((person) => [open(person), person.name, person.groups.join(", "), person.faces.length, accessBadge(person)]))
        : empty(text ? "Nobody has that in their id or name." : ["Nobody is enrolled yet. ", h("a", { href: "#enrol" }, "Enrol someone")]),
      total > 0 && h("div.row", {}, h("p.quiet", {}, `${shown.length} of ${total}`), next && button("Show more", status, () => load(next), ".link")));
  }

  fill(page, h("section.card", {}, search, status, list), dialog);
  await load();
}

function showPerson(dialog, person, message) {
  const path = pathOf(person), status = h("div", {}, message && notice("good", message)), readOnly = !isAdmin();
  const redraw = (latest, text) => { showPerson(dialog, latest, text); dialog.querySelector("button").focus(); };
  const change = async (body) => redraw(await call("PATCH", path, { body }), "Saved.");

  function save(form) {
    // Only what was edited is sent, so that a date keeps its seconds and a colleague's change stays.
    const edited = [...form.querySelectorAll("input")].filter((input) => input.value !== input.defaultValue);
    const typed = ({ name, value }) => (name === "groups" ? commaList(value) : value && name in DATES ? new Date(value).toISOString() : value || null);
    return change(Object.fromEntries(edited.map((input) => [input.name, typed(input)])));
  }

  async function erase() {
    if (!confirm(`Erase ${person.id} and all their faces? This cannot be undone.`)) return;
    await call("DELETE", path);
    dialog.close();
  }

  function face({ id, usable, learned }) {
    const slot = h("span.quiet", {}, "No image");
    send("GET", `${path}/faces/${id}/image`).then(async (reply) => slot.replaceWith(picture(await reply.blob(), learned ? "A learned face" : "An enrolled face")), () => {});
    return h("div", {}, slot, learned && badge("quiet", "Learned"), !usable && badge("warn", "Unusable"), button("Remove", status, async () => {
      if (!confirm("Remove this face for good?")) return;
      await call("DELETE", `${path}/faces/${id}`);
      redraw(await call("GET", path), "Removed.");
    }, ".link"));
  }

  fill(dialog, h("form.card", { onsubmit: action(status, save) },
    h("div.row", {}, h("h2", {}, person.id), accessBadge(person), button("Close", status, () => dialog.close(), ".link")),
    h("div.faces", {}, person.faces.map(face)),
    h("div.row", {},
      field("Name", { name: "name", value: person.name, readOnly }),
      field("Groups, with commas between", { name: "groups", value: person.groups.join(", "), readOnly })),
    h("div.row", {}, Object.entries(DATES).map(([name, label]) => field(label, { name, type: "datetime-local", value: asLocalInput(person[name]), readOnly }))),
    h("p.quiet", {}, `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`),
    isAdmin() && h("div.row", {},
      h("button.primary", {}, "Save"),
      button(person.active ? "Suspend" : "Reactivate", status, () => change({ active: !person.active })),
      button("Export", status, () => download(`${path}/export`, "person.json")),
      button("Erase", status, erase, ".bad")),
    status));
}
