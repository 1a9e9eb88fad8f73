// The photos that wait to be enrolled, and what became of the last ones.

import { bringIntoView } from "../../core/focus.js";
import { html } from "../../core/html.js";
import { Button } from "../../parts/controls.js";
import { Notice } from "../../parts/layout.js";
import { BlobImage, PersonById, useViewable } from "../../parts/pictures.js";
import { count } from "../../words/format.js";
import { plain, whyRejected } from "../../words/problems.js";

export const Tray = ({ photos, faults, doubts, onRemove }) => html`
  <ul class="tray" aria-label="Photos to enrol">
    ${photos.map(
      (photo, index) => html`
        <${Photo} key=${photo} photo=${photo} label="Photo ${index + 1}"
          mark=${faults.get(photo) ?? (doubts.has(photo) && html`<${Doubt} ...${doubts.get(photo)} />`)}>
          <${Button} kind="link" aria-label="Remove photo ${index + 1}" onClick=${() => onRemove(photo)}>Remove<//>
        <//>`,
    )}
    ${photos.length === 0 && html`<li class="hint">No photos yet. Three, taken where the door is, work best.</li>`}
  </ul>`;

const Doubt = ({ matches }) =>
  matches
    ? html`
      <p>This face is already enrolled as:</p>
      <${PersonById} id=${matches} />
      <p>Use that id, remove this photo, or add the right one in its place.</p>`
    : "This face is unlike the other photos for this id. Check the id, remove it, or add the right one in its place.";

function Photo({ photo, label, mark, children }) {
  const { value, problem } = useViewable(photo);
  const title = photo.name ? `${label} (${photo.name})` : label;
  const words = problem?.field === "image" ? problem.message : mark;
  return html`
    <li class=${words ? "marked" : ""}>
      <span class="face">
        ${value ? html`<${BlobImage} blob=${value.blob} alt=${label} />` : problem && "No image"}
      </span>
      ${words && html`<div class="why"><strong>${title}</strong><div>${words}</div></div>`}
      ${children}
    </li>`;
}

export function summaryOf({ reply, photos }) {
  const stored = reply.faces.filter((face) => face.new).length;
  const repeats = reply.faces.length - stored;
  const refused = photos.length - reply.faces.length;
  return [
    stored
      ? `Stored ${count(stored, "photo")} for ${reply.person_id}.`
      : `No new photo was stored for ${reply.person_id}.`,
    repeats && `${count(repeats, "was a repeat", "were repeats")}.`,
    refused && `${count(refused, "was", "were")} left out.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function Receipt({ reply, sent, photos }) {
  const rejected = (one) =>
    html`<${Photo} photo=${sent[one.index]} label="Photo ${photos.indexOf(sent[one.index]) + 1}"
      mark=${whyRejected(one)} />`;
  const leftOut = reply.rejected.map(rejected);
  return html`
    <div class="stack" ref=${bringIntoView}>
      <${Notice} kind=${reply.faces.some((face) => face.new) ? "good" : "warn"}>
        <span>${summaryOf({ reply, photos })}</span><a href="#try">Try it</a>
      <//>
      ${leftOut.length > 0 && html`<ul class="tray" aria-label="Photos left out">${leftOut}</ul>`}
      ${reply.notice && html`<p class="hint">${plain(reply.notice)}</p>`}
    </div>`;
}
