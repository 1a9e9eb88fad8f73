// Enrols photos under an id. Whatever the user vouches for holds for one id and one set of photos, and no other.

import { personPath, withPhotos } from "../../core/api.js";
import { useForm } from "../../core/forms.js";
import { html, useState } from "../../core/html.js";
import { announce } from "../../core/messages.js";
import { useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { typingPause, useTied } from "../../core/state.js";
import { PhotoSource } from "../../parts/camera.js";
import { Check, Field, Form, Submit } from "../../parts/controls.js";
import { chosenGroups, GroupsField, useGroups } from "../../parts/groups.js";
import { Notice, Outcome } from "../../parts/layout.js";
import { Portrait } from "../../parts/pictures.js";
import { fromLocalInput, named } from "../../words/format.js";
import { Problem } from "../../words/problems.js";
import { doubtsFrom, faultsFrom, isDoubt, OVERRIDES } from "./refusals.js";
import { Receipt, summaryOf, Tray } from "./tray.js";

const MOST_PHOTOS = 32;
const BLANK = { name: "", groups: [], new_groups: "", valid_until: "", consent: "" };

export function Enrol() {
  const { api, isAdmin, gallery } = useSession();
  const [typedId, setTypedId] = useState("");
  const [photos, setPhotos, isOnScreen] = useTied([], []);
  const id = typedId.trim();
  const form = useForm(`Enrolling ${id}`, BLANK, { outcomeSubject: [id] });
  const groups = useGroups(gallery);

  // A fault lies in the photo. A doubt is about a photo under this id.
  const [faults, setFaults] = useState(new Map());
  const [doubts, setDoubts] = useTied(new Map(), [id]);
  const [refusal, setRefusal] = useTied(null, [id, photos]);
  const [vouched, setVouched, isUnchanged] = useTied({}, [id, photos]);
  const [receipt, setReceipt] = useState(null);

  const holder = useReply((signal) => typingPause().then(() => findPerson(api, id, signal)), [id]);

  function changePhotos(change) {
    setPhotos(change);
    setReceipt(null);
    form.clear();
  }

  /** Refused photos are left out once there are others, unless the refusal that can be overridden still stands. */
  function photosToSend() {
    const sound = photos.filter((photo) => !faults.has(photo));
    const undoubted = sound.filter((photo) => !doubts.has(photo));
    const chosen = refusal?.photos ?? (undoubted.length ? undoubted : sound);
    const refuse = (words) => new Problem(words, { field: "image" });
    if (!chosen.length) throw refuse(photos.length ? "Add a photo that can be used." : "Add at least one photo.");
    if (chosen.length > MOST_PHOTOS) throw refuse(`Enrol at most ${MOST_PHOTOS} photos at once.`);
    return chosen;
  }

  /** Asks afresh whose the id is, as Enter may come before the look-up or after a colleague's enrolment. */
  async function personFields() {
    const existing = await findPerson(api, id);
    holder.set(existing);
    if (existing && !vouched.holder) {
      throw new Problem(`Nothing was stored: this id belongs to ${named(existing)}. Tick the box, or use another id.`);
    }
    if (existing) return {};
    const { name, valid_until, consent } = form.values;
    const chosen = chosenGroups(form, "groups", groups);
    return { name: name.trim(), groups: chosen, valid_until: fromLocalInput(valid_until), consent: consent.trim() };
  }

  async function markRefused(problem, sent) {
    const found = faultsFrom(problem, sent);
    setFaults((now) => new Map([...now, ...found]));
    if (isDoubt(problem)) {
      const doubted = await doubtsFrom(problem, sent, api, id);
      setDoubts((now) => new Map([...now, ...doubted]));
      setRefusal((now) => ({ photos: sent, codes: [...new Set([...(now?.codes ?? []), problem.code])] }));
    } else if (!found.size) return problem;
    return new Problem(
      `Nothing was stored. ${isOnScreen() ? "Each marked photo says what to do." : "The photos were refused."}`,
    );
  }

  async function enrol() {
    setReceipt(null);
    if (!id || /^\.\.?$/.test(id)) throw new Problem("Give an id, such as a staff number.", { field: "person_id" });
    const sent = photosToSend();
    const { lookalike: allow_lookalike, mismatch: allow_mismatch } = vouched;
    const body = withPhotos(sent, { person_id: id, ...(await personFields()), allow_lookalike, allow_mismatch });
    const reply = await api.post("enroll", body).catch(async (problem) => {
      throw await markRefused(problem, sent);
    });
    const done = { reply, sent, photos };
    if (!isOnScreen()) return announce("good", summaryOf(done));
    // Photos that came meanwhile stay, and so does the id that they came under.
    if (isUnchanged()) setTypedId("");
    else holder.refresh();
    setPhotos((now) => now.filter((photo) => !photos.includes(photo)));
    setReceipt(done);
    groups.refresh();
  }

  const vouch = (name, label) => html`
    <${Check} key=${name} label=${label} value=${vouched[name]}
      onChange=${(on) => setVouched((now) => ({ ...now, [name]: on }))} />`;
  const override = (code) =>
    code === "mismatch" && !isAdmin
      ? html`<p class="hint">If it is the same person after all, an administrator can store the photo.</p>`
      : vouch(code, OVERRIDES[code]);

  return html`
    <div class="columns enrol">
      <${PhotoSource} captureLabel="Take photo" error=${form.field("image").error}
        onPhotos=${(more) => changePhotos((now) => [...now, ...more])}>
        <${Tray} photos=${photos} faults=${faults} doubts=${doubts}
          onRemove=${(gone) => changePhotos((now) => now.filter((photo) => photo !== gone))} />
      <//>
      <${Form} class="card" form=${form} save=${enrol}>
        <${Field} label="Person id" maxlength="200" ...${form.field("person_id")}
          value=${typedId} onChange=${setTypedId} />
        ${
          holder.value
            ? html`
              <${Notice} kind="warn">
                <span class="person">
                  <${Portrait} person=${holder.value} />
                  <span>
                    This id belongs to <strong>${named(holder.value)}</strong>. Their name and access stay as they are.
                  </span>
                </span>
              <//>
              ${vouch("holder", "Add these photos to this person")}`
            : html`<${NewPersonFields} form=${form} groups=${groups} />`
        }
        ${refusal?.codes.map(override)}
        <div class="row"><${Submit} form=${form}>Enrol<//></div>
        <${Outcome} of=${form} />
        ${receipt && html`<${Receipt} ...${receipt} />`}
      <//>
    </div>`;
}

const NewPersonFields = ({ form, groups }) => html`
  <${Field} label="Name" maxlength="200" ...${form.field("name")} />
  <${GroupsField} form=${form} name="groups" legend="Groups" groups=${groups} />
  <div class="fields">
    <${Field} label="Valid until" type="datetime-local" hint="Empty for no end." ...${form.field("valid_until")} />
    <${Field} label="Consent" maxlength="200" hint="Where it is on record. “No” stores no face." ...${form.field("consent")} />
  </div>`;

async function findPerson(api, id, signal) {
  if (/^\.{0,2}$/.test(id)) return null; // A URL's path cannot hold these.
  return api.get(personPath(id), {}, signal).catch((problem) => {
    if (problem.code !== "person_not_found") throw problem;
    return null;
  });
}
