import { useForm } from "../core/forms.js";
import { html } from "../core/html.js";
import { announce, dismiss, issuedKeys, showKeyOnce } from "../core/messages.js";
import { ask, useAction, useReply } from "../core/requests.js";
import { useSession } from "../core/session.js";
import { Button, Choices, Field, Form, Select, Submit } from "../parts/controls.js";
import { useGroups } from "../parts/groups.js";
import { Badge, Card, Loaded, Outcome, Table } from "../parts/layout.js";
import { named, when } from "../words/format.js";
import { Problem } from "../words/problems.js";
import { ROLES, ROTATIONS } from "../words/terms.js";

const ROLE_HINTS = {
  door: "Sends faces from one door, and can do nothing else.",
  enroller: "Enrols, looks up and suspends people.",
  auditor: "Reads and exports events.",
  admin: "Does everything. Only one for all galleries manages keys, cameras and locks.",
};

export function Keys() {
  const { api, me } = useSession();
  const keys = useReply((signal) => api.list("keys", {}, signal), [], { everyMs: 15_000 });

  function state(key) {
    if (key.revoked_at) return html`<${Badge} kind="bad">Revoked<//>`;
    if (key.id === me.id) return html`<${Badge} kind="good">This session<//>`;
    return html`<${Revoke} of=${key} onRevoked=${keys.refresh} />`;
  }

  const columns = {
    Key: (key) => html`<strong>${key.name}</strong><br /><code>${key.id}</code>`,
    Role: (key) => (key.door ? `Door ${key.door}` : ROLES[key.role]),
    Galleries: (key) => key.galleries?.join(", ") ?? "All",
    Admits: (key) => key.door && (key.allowed_groups?.join(", ") ?? "Everyone"),
    Created: (key) => when(key.created_at),
    "Last used": (key) => (key.last_used_at ? when(key.last_used_at) : "Never"),
    State: state,
  };
  return html`
    <${NewKey} onCreated=${keys.refresh} />
    <${Card} title="All keys">
      <${Loaded} reply=${keys}>
        ${(items) => html`<${Table} label="Keys" columns=${columns} items=${items.toReversed()} />`}
      <//>
    <//>`;
}

function Revoke({ of: key, onRevoked }) {
  const { api } = useSession();
  const action = useAction(`Revoking ${key.name}`);
  async function revoke() {
    ask(`Revoke ${named(key)}? Whatever uses it stops working at once.`);
    await api.delete(`keys/${key.id}`);
    dismiss(
      issuedKeys,
      issuedKeys.get().find(({ id }) => id === key.id),
    );
    announce("good", `The key ${named(key)} is revoked.`);
    onRevoked();
  }
  return html`
    <${Button} kind="bad" busy=${action.busy} onClick=${() => action.run(revoke)}>Revoke<//>
    <${Outcome} of=${action} />`;
}

function NewKey({ onCreated }) {
  const { api, gallery, galleries } = useSession();
  const blank = { name: "", role: "door", door: "", galleries: [gallery], allowed_groups: null, rotation: "0" };
  const form = useForm("New key", blank);
  const { name, role, door, galleries: reach, allowed_groups, rotation } = form.values;
  const doors = useReply((signal) => api.list("doors", {}, signal), []);
  const groups = useGroups(reach?.length === 1 ? reach[0] : gallery);
  const atKnownDoor = role === "door" && door !== "";
  const atNewDoor = role === "door" && door === "";

  async function create() {
    if (!atKnownDoor && reach?.length === 0) throw new Problem("Choose at least one.", { field: "galleries" });
    if (atNewDoor && allowed_groups?.length === 0) {
      throw new Problem("Choose “Everyone”, or at least one group.", { field: "allowed_groups" });
    }
    const scope = atKnownDoor ? { door } : { galleries: reach };
    const ofDoor = atNewDoor && { allowed_groups, rotation: Number(rotation) };
    showKeyOnce(await api.post("keys", { name: name.trim(), role, ...scope, ...ofDoor }));
    doors.refresh();
    onCreated();
  }

  const knownDoors = (doors.value ?? []).map((one) => [one.id, `${named(one)}, in ${one.gallery}`]);
  const doorOptions = [["", "A new door of this name"], ...knownDoors];
  return html`
    <${Card} title="New key">
      <${Form} form=${form} save=${create}>
        <div class="fields">
          <${Field} label="Name" required maxlength="200" ...${form.field("name")} />
          <${Select} label="Role" options=${Object.entries(ROLES)} hint=${ROLE_HINTS[role]} ...${form.field("role")} />
          ${role === "door" && html`<${Select} label="Door" options=${doorOptions} ...${form.field("door")} />`}
          ${
            atNewDoor &&
            html`<${Select} label="Turn its pictures" options=${Object.entries(ROTATIONS)}
            ...${form.field("rotation")} />`
          }
        </div>
        ${
          !atKnownDoor &&
          html`<${Choices} legend="Galleries" all="All galleries" options=${galleries}
          ...${form.field("galleries")} />`
        }
        ${
          atNewDoor &&
          html`<${Choices} legend="Admits" all="Everyone" options=${(groups.value ?? []).map(({ id }) => id)}
            ...${form.field("allowed_groups")} />`
        }
        <div class="row"><${Submit} form=${form}>Create key<//></div>
        <${Outcome} of=${form} />
      <//>
    <//>`;
}
