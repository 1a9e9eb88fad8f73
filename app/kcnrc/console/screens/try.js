// Identifies a photo. The picture and its result are drawn from the same list of photos, so they cannot part.

import { withPhotos } from "../core/api.js";
import { bringIntoView } from "../core/focus.js";
import { html, useState } from "../core/html.js";
import { useReply } from "../core/requests.js";
import { useSession } from "../core/session.js";
import { PhotoSource } from "../parts/camera.js";
import { Button, Select } from "../parts/controls.js";
import { Empty, Notice } from "../parts/layout.js";
import { BlobImage, useViewable } from "../parts/pictures.js";
import { named } from "../words/format.js";
import { Problem, plain } from "../words/problems.js";
import { DECISIONS, toneOf } from "../words/terms.js";

const MOST_FRAMES = 5;
const percent = (share) => `${100 * share}%`;

export function Try() {
  const { api, me, isAdmin, gallery } = useSession();
  const [photos, setPhotos] = useState(null);
  const [doorId, setDoorId] = useState("");
  const { value: allDoors = [] } = useReply((signal) => (isAdmin ? api.list("doors", {}, signal) : []), []);
  const doors = allDoors.filter((door) => door.gallery === gallery);

  function identify(signal) {
    if (photos.length > MOST_FRAMES) {
      const words = `You chose ${photos.length} photos. Choose at most ${MOST_FRAMES}, all of the same person.`;
      throw new Problem(words, { field: "image" });
    }
    return api.post("identify", withPhotos(photos), { door: doorId }, signal);
  }

  // Never repeated by itself: with a door's key, a late match would open the door.
  const reply = useReply((signal) => photos && identify(signal), [photos, doorId], { retry: false });
  const { value: answer, problem } = reply;
  const isTurned = (doors.find(({ id }) => id === doorId) ?? me).rotation !== 0;
  const outlined = photos?.length === 1 && !isTurned ? answer : null;
  const stills = photos?.slice(0, MOST_FRAMES).map((photo) => html`<${Still} photo=${photo} answer=${outlined} />`);
  const still = stills && html`<div class="stills">${stills}</div>`;
  const waiting = photos && !problem ? "Looking…" : "The decision appears here.";
  const asDoor = html`, as the door <strong>${me.door}</strong>. These are real attempts: a match can open it.`;
  const which = photos?.length > 1 && problem?.photoIndex >= 0 ? `Photo ${problem.photoIndex + 1}: ` : "";

  return html`
    <p>
      Looking in the gallery <strong>${gallery}</strong>
      ${me.door ? asDoor : ". Nothing here opens a door."}
    </p>
    <div class="columns">
      <${PhotoSource} captureLabel="Identify" onPhotos=${setPhotos} still=${still} onResume=${() => setPhotos(null)}
        error=${problem?.field === "image" && which + problem.message} />
      <section class="card" aria-label="Result">
        ${
          doors.length > 0 &&
          html`<${Select} label="Judge as at" value=${doorId} onChange=${setDoorId}
            options=${[["", "No door"], ...doors.map((door) => [door.id, named(door)])]} />`
        }
        <div class="stack" aria-live="polite">
          ${answer ? html`<${Verdict} ...${answer} />` : html`<${Empty}>${waiting}<//>`}
        </div>
        ${
          problem &&
          problem.field !== "image" &&
          html`
            <${Notice} kind="bad">${problem.message}<//>
            <div class="row"><${Button} onClick=${() => setPhotos([...photos])}>Try again<//></div>`
        }
      </section>
    </div>`;
}

function Still({ photo, answer }) {
  const { value, problem } = useViewable(photo);
  if (!value) return html`<${Empty}>${problem ? "This file cannot be shown." : "Loading…"}<//>`;
  const [x, y, width, height] = answer?.face?.box ?? [];
  return html`
    <div>
      <${BlobImage} blob=${value.blob} alt="The photo that is judged" />
      ${
        width &&
        html`
          <svg class="outline ${toneOf(answer.decision)}" viewBox="0 0 ${value.size.join(" ")}" aria-hidden="true">
            <rect ...${{ x, y, width, height }} />
          </svg>`
      }
    </div>`;
}

function Verdict({ decision, reason, detail, person, candidates, threshold, faces_found, liveness }) {
  const { me } = useSession();
  const candidate = ({ person_id, score }) => html`
    <div class="candidate">
      <span>${person_id}</span>
      <svg class=${person_id === person?.id ? "good" : "quiet"} aria-hidden="true">
        <rect class="track" width="100%" y="4" height="14" rx="4" />
        <rect class="fill" width=${percent(score)} y="4" height="14" rx="4" />
        ${threshold && html`<line x1=${percent(threshold)} x2=${percent(threshold)} y2="22" />`}
      </svg>
      <span>${score.toFixed(2)}</span>
    </div>`;
  return html`
    <div ref=${bringIntoView}>
      <p class="verdict ${toneOf(decision)}">${DECISIONS[decision]}</p>
      <p>${person ? html`<strong>${named(person)}</strong>` : plain(detail)}</p>
    </div>
    ${reason === "empty_gallery" && me.role !== "door" && html`<a href="#enrol">Enrol the first person</a>`}
    ${
      decision === "match" &&
      liveness === "spoof" &&
      html`<${Notice} kind="warn">The face does not seem live. A door that enforces liveness would refuse it.<//>`
    }
    ${faces_found > 1 && html`<p class="hint">${faces_found} faces were found; the most prominent was judged.</p>`}
    ${candidates.length > 0 && html`<h2>Candidates</h2>${candidates.map(candidate)}`}
    ${threshold && html`<p class="hint">A match needs a score over ${threshold.toFixed(2)}.</p>`}`;
}
