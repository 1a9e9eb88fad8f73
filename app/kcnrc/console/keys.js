import { call, session } from "./api.js";
import { action, badge, button, commaList, field, fill, h, notice, table, when } from "./dom.js";

const choice = (label, name, options) => h("label", {}, label, h("select", { name }, options.map((one) => h("option", {}, String(one)))));
const listOrAll = (text) => (commaList(text).length ? commaList(text) : null);

export async function keysPage(page, signal) {
  const status = h("div"), list = h("section.card");

  async function load() {
    const { items } = await call("GET", "keys", { signal });
    const revoke = (key) => button("Revoke", status, async () => {
      if (!confirm(`Revoke ${key.name}? Whatever uses it stops working at once.`)) return;
      await call("DELETE", `keys/${key.id}`);
      await load();
    }, ".link");
    fill(list, table(["Name", "Role", "Galleries", "Groups", "Created", "State"], items.map((key) => [
      key.name, key.role, key.galleries?.join(", ") ?? "all", key.allowed_groups?.join(", ") ?? "all", when(key.created_at),
      key.revoked_at ? badge("bad", "Revoked") : key.id === session.me.id ? badge("good", "This session") : revoke(key),
    ])));
  }

  async function create(form) {
    const { name, role, galleries, groups, rotation } = Object.fromEntries(new FormData(form));
    const body = { name, role, galleries: listOrAll(galleries), allowed_groups: listOrAll(groups), rotation: Number(rotation) };
    const { key } = await call("POST", "keys", { body });
    form.reset();
    fill(status, notice("good", "Copy this key now; it is shown only once: ", h("code", {}, key)));
    await load();
  }

  fill(page,
    h("form.card", { onsubmit: action(status, create) },
      h("h2", {}, "New key"),
      h("div.row", {},
        field("Name", { name: "name", required: true, placeholder: "Front door" }),
        choice("Role", "role", ["door", "enroller", "admin"]),
        field("Galleries", { name: "galleries", placeholder: "all" }),
        field("Admits groups", { name: "groups", placeholder: "all" }),
        choice("Turn frames clockwise", "rotation", [0, 90, 180, 270])),
      h("div.row", {}, h("button.primary", {}, "Create key")),
      status),
    list);
  await load();
}
