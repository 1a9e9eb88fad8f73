// Walks through a door's set-up. Each step saves by itself, so the walk can be left and taken up again.

import { html, useLayoutEffect, useRef } from "../../core/html.js";
import { useReply } from "../../core/requests.js";
import { linkTo } from "../../core/route.js";
import { useSession } from "../../core/session.js";
import { useTied } from "../../core/state.js";
import { Loaded } from "../../parts/layout.js";
import { CameraStep, LockStep } from "./devices.js";
import { KeyStep, TestStep } from "./finish.js";
import { PreviewStep } from "./preview.js";
import { RulesStep } from "./rules.js";

const STEPS = [
  { name: "rules", title: "Door", View: RulesStep },
  { name: "camera", title: "Camera", View: CameraStep, needsOwner: true },
  { name: "preview", title: "Preview", View: PreviewStep },
  { name: "lock", title: "Lock", View: LockStep, needsOwner: true },
  { name: "test", title: "Test unlock", View: TestStep },
  { name: "key", title: "Key", View: KeyStep, needsOwner: true },
];

export function DoorSetup({ parameters: { id, step: wanted } }) {
  const { api, isOwner } = useSession();
  const path = `doors/${encodeURIComponent(id)}`;
  const door = useReply((signal) => (id ? api.get(path, {}, signal) : null), [id], { everyMs: 5000 });
  const steps = STEPS.filter(({ needsOwner }) => isOwner || !needsOwner);
  const step = (id && steps.find(({ name }) => name === wanted)) || steps[0];
  const following = steps[steps.indexOf(step) + 1];
  const [, , isAtStep] = useTied(null, [id, step]);
  const heading = useRef();
  useLayoutEffect(() => {
    if (wanted) heading.current.focus();
  }, [step]);

  const change = async (fields) => door.set({ ...door.value, ...(await api.patch(path, fields)) });

  /** A slow save must not pull the user from wherever they have gone since. */
  function next(doorId = id) {
    if (isAtStep()) location.hash = following ? linkTo("door", { id: doorId, step: following.name }) : "#doors";
  }

  const stepLink = ({ name, title }) => html`
    <li>
      <a href=${id && linkTo("door", { id, step: name })}
        aria-current=${name === step.name ? "step" : undefined}>${title}</a>
    </li>`;
  const draw = (found) => html`<${step.View} key="${id} ${step.name}" door=${found} change=${change} next=${next} />`;

  return html`
    <ol class="steps" aria-label="Steps">${steps.map(stepLink)}</ol>
    <section class="card setup">
      <h2 ref=${heading} tabindex="-1">${door.value && `${door.value.name || id}: `}${step.title}</h2>
      <${Loaded} reply=${door}>${draw}<//>
    </section>
    ${!isOwner && html`<p class="hint">A door's camera, lock and keys need an admin key for all galleries.</p>`}`;
}
