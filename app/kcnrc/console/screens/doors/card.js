// One door: its health, its mode and its latest decisions.

import { useForm } from "../../core/forms.js";
import { html, useEffect, useRef } from "../../core/html.js";
import { ask, useReply } from "../../core/requests.js";
import { linkTo } from "../../core/route.js";
import { useSession } from "../../core/session.js";
import { Form, Select, Submit } from "../../parts/controls.js";
import { Badge, Card, Decision, Facts, Notice, Outcome } from "../../parts/layout.js";
import { reasonOf, visitorOf } from "../../words/events.js";
import { briefly } from "../../words/format.js";
import { plain } from "../../words/problems.js";
import { LOCKS, MODES } from "../../words/terms.js";

export const LATEST = 4;
export const isAttempt = (event) => event.door && event.decision && !event.detail?.trial;

const MODE_TONES = { normal: "good", observe: "warn", lockdown: "bad" };
const CAMERA_STATES = {
  live: ["good", "Working"],
  connecting: ["warn", "Connecting"],
  frozen: ["bad", "Frozen"],
  down: ["bad", "Down"],
};

export function DoorCard({ door, live = [], lastChange, onChanged }) {
  const { api, galleries } = useSession();
  const status = useStatus(door, lastChange);
  const { value: earlier } = useReply((signal) => latestAttempts(api, door.id, signal), [door.id]);
  const attempts = [...new Map([...live, ...(earlier ?? [])].map((event) => [event.id, event])).values()]
    .sort((first, second) => second.sequence - first.sequence)
    .slice(0, LATEST);

  const attempt = (event) => html`
    <li key=${event.id}>
      <${Decision} of=${event.decision} />
      <span>${[visitorOf(event), reasonOf(event)].filter(Boolean).join(" · ")}</span>
      <time class="hint" datetime=${event.time}>${briefly(event.time)}</time>
    </li>`;
  const withHours = (group) => (Object.hasOwn(door.schedules, group) ? `${group} (${door.schedules[group]})` : group);
  const admitted = door.allowed_groups?.map(withHours) ?? ["Everyone", ...Object.keys(door.schedules).map(withHours)];
  const facts = [
    ...(status.value && !status.problem ? healthOf(status.value) : []),
    ["Admits", admitted.join(", ")],
    ["Gallery", galleries.length > 1 && door.gallery],
  ];

  return html`
    <${Card} title=${door.name || door.id}
      aside=${html`<${Badge} kind=${MODE_TONES[door.mode]}>${MODES[door.mode]}<//>`}>
      ${status.problem && html`<${Notice} kind="warn">Its health is not known. ${status.problem.message}<//>`}
      <${Facts} of=${facts} />
      <ul class="lines attempts" aria-label="Latest decisions">
        ${attempts.map(attempt)}
        ${earlier && !attempts.length && html`<li class="hint">No decisions yet.</li>`}
      </ul>
      <${ModeForm} door=${door} onChanged=${onChanged} />
      <div class="row links">
        <a href=${linkTo("events", { door: door.id })}>All its events</a>
        <a href=${linkTo("door", { id: door.id })}>Settings</a>
      </div>
    <//>`;
}

function useStatus(door, lastChange) {
  const { api } = useSession();
  // A camera's first frame is no event, so the status is also asked for.
  const status = useReply((signal) => api.get(`doors/${door.id}`, {}, signal), [door.id], { everyMs: 5000 });
  const known = useRef(lastChange);
  useEffect(() => {
    if (known.current !== lastChange) status.refresh();
    known.current = lastChange;
  }, [lastChange]);
  return status;
}

/** Asks by type, as a door's other events could bury its decisions. */
async function latestAttempts(api, door, signal) {
  const ofType = (type) => api.list("events", { gallery: null, door, type, limit: 25 }, signal);
  return (await Promise.all(["identify", "verify"].map(ofType))).flat().filter(isAttempt);
}

const flagged = (kind, label, why) => html`<${Badge} kind=${kind}>${label}<//> ${why && plain(why)}`;

function healthOf({
  camera_status: camera,
  unlock,
  unlock_error,
  liveness_status,
  threshold,
  threshold_basis,
  last_heard_at,
}) {
  const lock = unlock ? (LOCKS[unlock.type] ?? flagged("bad", "Damaged", "Enter it again.")) : "None";
  return [
    ["Camera", camera ? flagged(...CAMERA_STATES[camera.state], camera.detail) : "None"],
    ["Lock", unlock_error ? flagged("bad", "Failed", unlock_error) : lock],
    [
      "Liveness",
      liveness_status.startsWith("Enforced") ? "Enforced" : html`<span class="warn">${plain(liveness_status)}</span>`,
    ],
    ["Matching", threshold === null && flagged("warn", "Admits nobody", threshold_basis.summary)],
    ["Last heard", last_heard_at ? briefly(last_heard_at) : "Never"],
  ];
}

/** With a button, as an arrow key on the list must not change a door. */
function ModeForm({ door, onChanged }) {
  const { api } = useSession();
  const form = useForm(door.name || door.id, { mode: door.mode }, { outcomeSubject: [door.mode] });
  async function save() {
    const { mode } = form.changed;
    if (!mode) return "It is in that mode already.";
    if (door.mode === "lockdown") ask(`End the lockdown of ${door.name || door.id}?`);
    await api.patch(`doors/${door.id}`, { mode });
    onChanged();
  }
  return html`
    <${Form} form=${form} save=${save}>
      <div class="row inline">
        <${Select} label="Mode" options=${Object.entries(MODES)} ...${form.field("mode")} />
        <${Submit} form=${form} kind=${form.changed.mode ? "primary" : ""}>Set mode<//>
      </div>
      <${Outcome} of=${form} />
    <//>`;
}
