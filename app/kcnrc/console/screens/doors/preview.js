// What the camera sees, with the service's advice, and the zone in which faces count.

import { jpegFrom } from "../../core/files.js";
import { useForm } from "../../core/forms.js";
import { html, useRef } from "../../core/html.js";
import { useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button, Field, Form, Submit } from "../../parts/controls.js";
import { Empty, Notice, Outcome } from "../../parts/layout.js";
import { BlobImage } from "../../parts/pictures.js";
import { Problem, plain } from "../../words/problems.js";

const SIDES = { left: "Left", top: "Top", width: "Width", height: "Height" };
const WHOLE = [0, 0, 1, 1];
const LEAST_PERCENT = 5;
const asPercent = (share) => String(Math.round(100 * share));

export function PreviewStep({ door, change, next }) {
  const sides = Object.keys(SIDES);
  const form = useForm(`Zone of ${door.id}`, {
    ...Object.fromEntries(sides.map((side, index) => [side, asPercent((door.zone ?? WHOLE)[index])])),
    min_face: door.min_face ? asPercent(door.min_face) : "",
  });
  const zone = sides.map((side) => Number(form.values[side]));
  const isEdited = Object.keys(form.changed).length > 0;

  function setZone(shares) {
    for (const [index, side] of sides.entries()) form.set(side, asPercent(shares[index]));
  }

  async function save() {
    const [left, top, width, height] = zone;
    if (left + width > 100) throw new Problem("Left and width may add up to 100 at most.", { field: "width" });
    if (top + height > 100) throw new Problem("Top and height may add up to 100 at most.", { field: "height" });
    const { min_face, ...moved } = form.changed;
    const shares = width === 100 && height === 100 ? null : zone.map((percent) => percent / 100);
    await change({
      ...(Object.keys(moved).length && { zone: shares }),
      ...(min_face !== undefined && { min_face: min_face ? min_face / 100 : null }),
    });
    return "Saved.";
  }

  async function saveAndContinue() {
    if (isEdited) await save();
    next();
  }

  if (!door.camera) {
    return html`
      <p>This door has no camera, so there is nothing to preview.</p>
      <div class="row"><${Button} kind="primary" onClick=${() => next()}>Continue<//></div>`;
  }
  const side = (name, index) => html`
    <${Field} label="${SIDES[name]}, %" type="number" required min=${index < 2 ? 0 : LEAST_PERCENT} max="100"
      ...${form.field(name)} />`;
  return html`
    <div class="columns">
      <${Picture} door=${door} zone=${zone} onZone=${setZone} />
      <${Form} form=${form} save=${save}>
        <p>
          Stand where people will wait. Drag over the picture to set the zone in which faces count. Leave out corridors
          and the inside of glass doors: an enrolled person who is seen there opens the door.
        </p>
        <div class="fields pairs">${sides.map(side)}</div>
        <${Field} label="Smallest face, %" type="number" min="2" max="100"
          hint="Of the picture's height. Raise it to ignore passers-by." ...${form.field("min_face")} />
        <div class="row">
          <${Button} kind="primary" busy=${form.busy} onClick=${form.submit(saveAndContinue)}>
            ${isEdited ? "Save and continue" : "Continue"}
          <//>
          <${Submit} form=${form} kind="">Save zone<//>
          <${Button} kind="link" onClick=${() => setZone(WHOLE)}>Whole picture<//>
        </div>
        <${Outcome} of=${form} />
      <//>
    </div>`;
}

function Picture({ door, zone: [x, y, width, height], onZone }) {
  const { api } = useSession();
  const corner = useRef(null);
  async function read(signal) {
    const { jpeg_base64, advice } = await api.get(`doors/${door.id}/preview`, {}, signal);
    return { blob: jpegFrom(jpeg_base64), advice };
  }
  const { value, problem } = useReply(read, [door.id], { everyMs: 1000 });

  function pointOf({ currentTarget, clientX, clientY }) {
    const box = currentTarget.getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return shares.map((share) => Math.round(100 * Math.min(Math.max(share, 0), 1)) / 100);
  }

  function begin(event) {
    event.currentTarget.setPointerCapture(event.pointerId);
    corner.current = pointOf(event);
  }

  function drag(event) {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const [[x1, y1], [x2, y2]] = [corner.current, pointOf(event)];
    const size = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
    if (100 * Math.min(...size) >= LEAST_PERCENT) onZone([Math.min(x1, x2), Math.min(y1, y2), ...size]);
  }

  // An old picture would pass for a working camera.
  if (problem)
    return html`
      <${Notice} kind="bad">No picture. ${problem.message} Check the address and password under “Camera”.<//>`;
  if (!value) return html`<${Empty}>Connecting to the camera…<//>`;
  return html`
    <div class="stack">
      <div class="preview" onPointerDown=${begin} onPointerMove=${drag}>
        <${BlobImage} blob=${value.blob} alt="What the camera sees" draggable=${false} />
        <svg class="outline" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <rect ...${{ x, y, width, height }} />
        </svg>
      </div>
      <${Notice} kind=${value.advice.length ? "warn" : "good"}>
        ${value.advice.map(plain).join(" ") || "The face is fit to judge."}
      <//>
    </div>`;
}
