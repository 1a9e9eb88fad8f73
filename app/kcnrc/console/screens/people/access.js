// Whether, and where, a person gets in.

import { personPath } from "../../core/api.js";
import { html } from "../../core/html.js";
import { useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Badge, Loaded } from "../../parts/layout.js";
import { when } from "../../words/format.js";
import { reasonInWords } from "../../words/terms.js";

export function AccessBadge({ person }) {
  const isPast = (moment) => moment && new Date(moment) <= new Date();
  const [, kind, words] = [
    [person.damaged, "bad", "Damaged record"],
    [!person.active, "bad", "Suspended"],
    [isPast(person.valid_until) || isPast(person.retain_until), "bad", "Expired"],
    [person.valid_from && !isPast(person.valid_from), "warn", "Not yet valid"],
    [!person.faces.some((face) => face.usable), "warn", "No face"],
    [true, "good", "Active"],
  ].find(([holds]) => holds);
  return html`<${Badge} kind=${kind}>${words}<//>`;
}

export function DoorsOf({ person }) {
  const { api } = useSession();
  const access = useReply((signal) => api.get(`${personPath(person.id)}/access`, {}, signal), [person]);

  const door = ({ door: id, name, mode, admitted, reason }) => html`
    <li key=${id}>
      <${Badge} kind=${admitted ? "good" : "bad"}>${admitted ? "Admitted" : "Refused"}<//>
      <span>
        ${name || id}
        <span class="hint">
          ${reason ? ` · ${reasonInWords(reason)}` : mode === "observe" && " · It only observes, and unlocks nothing"}
        </span>
      </span>
    </li>`;

  function draw({ doors, held }) {
    const kept = heldInWords(held);
    return html`
      <ul class="lines">
        ${doors.length ? doors.map(door) : html`<li class="hint">This gallery has no doors yet.</li>`}
      </ul>
      ${kept && html`<p class="hint">Set by hand, so no roster undoes it: ${kept}.</p>`}`;
  }

  return html`
    <section class="stack" aria-label="Doors">
      <h3>Doors, right now</h3>
      <${Loaded} reply=${access}>${draw}<//>
    </section>`;
}

const heldInWords = ({ suspended, without_groups, only_groups, valid_from, valid_until, no_consent }) =>
  [
    suspended && "suspended",
    no_consent && "consent withdrawn",
    without_groups.length && `out of ${without_groups.join(", ")}`,
    only_groups && `in no group${only_groups.length ? ` but ${only_groups.join(", ")}` : ""}`,
    valid_from && `not before ${when(valid_from)}`,
    valid_until && `not after ${when(valid_until)}`,
  ]
    .filter(Boolean)
    .join("; ");
