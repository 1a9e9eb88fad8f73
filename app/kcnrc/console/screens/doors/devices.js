// The camera and the lock. The service never gives their passwords back, so each is entered whole or left as it is.

import { only, useForm } from "../../core/forms.js";
import { html } from "../../core/html.js";
import { ask } from "../../core/requests.js";
import { Button, Check, Field, Form, Select, Submit } from "../../parts/controls.js";
import { Notice, Outcome } from "../../parts/layout.js";
import { valueInWords } from "../../words/events.js";
import { Problem } from "../../words/problems.js";
import { LOCKS, ROTATIONS } from "../../words/terms.js";

const SWITCH = { label: "Switch or door number", hint: "Empty for the first." };
const BODY = { label: "Body", as: "textarea", hint: "Empty sends JSON with the door, the person and the event." };
const TOKEN = { label: "Token", type: "password", autocomplete: "new-password" };
const METHODS = ["POST", "GET", "PUT", "PATCH"];
// What each kind of lock takes besides its address.
const LOCK_FIELDS = {
  shelly: {
    output: SWITCH,
    seconds: { label: "Seconds open", type: "number", min: 0.1, max: 60, step: "any", placeholder: "3" },
  },
  "2n": { output: SWITCH },
  axis: { output: { label: "The door's token", required: true } },
  unifi: { output: { label: "The door's id", required: true }, token: { ...TOKEN, required: true } },
  hikvision: { output: SWITCH },
  http: {
    method: { label: "Method", options: METHODS },
    token: TOKEN,
    headers: { label: "Headers", as: "textarea", hint: "One a line, as Name: value." },
    body: BODY,
  },
  mqtt: { topic: { label: "Topic", placeholder: "kcnrc/doors/{door}/unlock" }, body: BODY },
};

export function CameraStep({ door, change, next }) {
  const form = useForm(`Camera of ${door.id}`, {
    verify_tls: door.camera?.verify_tls ?? true,
    rotation: String(door.rotation),
  });
  const { rotation, ...address } = form.changed;

  async function save() {
    const camera = Object.values(address).some((value) => value !== "") && addressIn(form, "camera.url");
    if (camera || rotation)
      await change({ ...(camera && { camera }), ...(rotation && { rotation: Number(rotation) }) });
    next();
  }

  return html`
    <${Form} form=${form} save=${save}>
      <${Present} door=${door} device="camera" label="camera" form=${form} change=${change}>
        Leave the address empty if your own program sends the pictures.
      <//>
      <${Address} form=${form} name="camera.url" label="Camera address"
        hint="Such as rtsp://10.0.0.7/stream2. HTTP with MJPEG or JPEG works too." />
      <${Select} label="Turn its pictures" options=${Object.entries(ROTATIONS)} ...${form.field("rotation")} />
      <div class="row">
        <${Submit} form=${form}>${Object.keys(form.changed).length ? "Save and continue" : "Continue"}<//>
      </div>
      <${Outcome} of=${form} />
    <//>`;
}

export function LockStep({ door, change, next }) {
  const { type: savedType, verify_tls = true, output, seconds, topic, method } = door.unlock ?? {};
  const shown = Object.entries({ output, seconds, topic, method: method ?? "POST" });
  const form = useForm(`Lock of ${door.id}`, {
    type: savedType || "shelly",
    verify_tls,
    ...Object.fromEntries(shown.map(([name, value]) => [`unlock.${name}`, String(value ?? "")])),
  });
  const { type } = form.values;
  // Looking through the kinds sets no lock, but MQTT needs nothing else.
  const isEntered = ([name, value]) => (name === "type" ? value === "mqtt" || Boolean(door.unlock) : value !== "");
  const isEdited = Object.entries(form.changed).some(isEntered);

  function lock() {
    const typed = Object.keys(LOCK_FIELDS[type]).map((name) => [name, form.values[`unlock.${name}`]?.trim()]);
    const given = only(Object.fromEntries(typed), (_, value) => value);
    if (given.headers) given.headers = headersIn(given.headers);
    return { type, ...given, ...(type !== "mqtt" && addressIn(form, "unlock.url")) };
  }

  async function save() {
    if (isEdited) await change({ unlock: lock() });
    next();
  }

  const extra = ([name, field]) => html`
    <${field.options ? Select : Field} key=${name} ...${field} required=${field.required && isEdited}
      ...${form.field(`unlock.${name}`)} />`;
  const hint =
    type === "http" ? "The whole address to call." : "The controller's, with no path, such as http://10.0.0.8.";
  return html`
    <${Form} form=${form} save=${save}>
      <${Present} door=${door} device="unlock" label="lock" form=${form} change=${change}>
        Leave the address empty if your own program opens the door.
      <//>
      <${Select} label="Kind of lock" options=${Object.entries(LOCKS)} ...${form.field("type")} />
      ${type !== "mqtt" && html`<${Address} form=${form} name="unlock.url" label="Lock address" hint=${hint} />`}
      <div class="fields">${Object.entries(LOCK_FIELDS[type]).map(extra)}</div>
      <div class="row"><${Submit} form=${form}>${isEdited ? "Save and continue" : "Continue"}<//></div>
      <${Outcome} of=${form} />
    <//>`;
}

function Present({ door, device, label, form, change, children }) {
  if (!door[device]) return html`<p>${children}</p>`;
  async function remove() {
    ask(`Remove the ${label} from ${door.name || door.id}?`);
    await change({ [device]: null });
    return `The ${label} is removed.`;
  }
  return html`
    <${Notice} kind="quiet">
      <span>
        Its ${label} is ${valueInWords(device, door[device]) || "damaged"}. To change it, enter all of it again.
      </span>
      <${Button} kind="link" busy=${form.busy} onClick=${() => form.run(remove)}>Remove ${label}<//>
    <//>`;
}

const Address = ({ form, name, label, hint }) => html`
  <${Field} label=${label} hint=${hint} inputmode="url" autocapitalize="off" spellcheck=${false}
    ...${form.field(name)} />
  <div class="fields">
    <${Field} label="User" autocapitalize="off" ...${form.field("user")} />
    <${Field} label="Password" type="password" autocomplete="new-password" ...${form.field("password")} />
  </div>
  ${
    /^(https|rtsps):/i.test(form.values[name] ?? "") &&
    html`<${Check} label="Check its certificate (untick for a self-signed one)" ...${form.field("verify_tls")} />`
  }`;

/** The user and password have fields of their own, so that nobody has to percent-encode them. */
function addressIn({ values }, name) {
  const { [name]: typed = "", user = "", password = "", verify_tls } = values;
  if (!typed.trim()) throw new Problem("Enter the whole address.", { field: name });
  const login = user || password ? `${encodeURIComponent(user.trim())}:${encodeURIComponent(password)}@` : "";
  return { url: login ? typed.trim().replace(/:\/\/([^/]*@)?/, `://${login}`) : typed.trim(), verify_tls };
}

function headersIn(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => line.match(/^\s*([^:\s]+)\s*:(.*)$/)?.slice(1));
  if (!pairs.every(Boolean)) throw new Problem("Write each line as Name: value.", { field: "unlock.headers" });
  return Object.fromEntries(pairs);
}
