// The last steps: testing the lock, and a key for a program that sends the pictures.

import { useForm } from "../../core/forms.js";
import { html } from "../../core/html.js";
import { showKeyOnce } from "../../core/messages.js";
import { ask, useAction } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button, Field, Form, Submit } from "../../parts/controls.js";
import { Notice, Outcome } from "../../parts/layout.js";
import { Problem, plain } from "../../words/problems.js";

export function TestStep({ door, change, next }) {
  const { api } = useSession();
  const action = useAction(`Test unlock of ${door.id}`);

  async function test() {
    const { unlocked, error, milliseconds } = await api.post(`doors/${door.id}/unlock`);
    if (!unlocked) throw new Problem(`The lock did not confirm. ${plain(error)} Check its settings under “Lock”.`);
    return `The lock confirmed in ${milliseconds} ms. Check that the door opened.`;
  }

  return html`
    <p>${door.unlock ? "The test opens the door for real." : "This door has no lock, so there is nothing to test."}</p>
    <${NotYetNormal} door=${door} change=${change} />
    <div class="row">
      ${door.unlock && html`<${Button} busy=${action.busy} onClick=${() => action.run(test)}>Unlock now<//>`}
      <${Button} kind="primary" onClick=${() => next()}>Continue<//>
    </div>
    <${Outcome} of=${action} />`;
}

export function KeyStep({ door, change, next }) {
  const { api } = useSession();
  const form = useForm(`Key for ${door.id}`, { name: door.name || door.id });
  const create = async () =>
    showKeyOnce(await api.post("keys", { name: form.values.name.trim(), role: "door", door: door.id }));

  return html`
    <${Form} form=${form} save=${create}>
      <p>
        ${door.camera && "The service watches this door's camera, which needs no key. "}
        A reader or a program that sends pictures from this door needs a key.
      </p>
      <${Field} label="Key name" required maxlength="200" ...${form.field("name")} />
      <${NotYetNormal} door=${door} change=${change} />
      <div class="row">
        <${Submit} form=${form} kind="">Create key<//>
        <${Button} kind="primary" onClick=${() => next()}>Finish<//>
      </div>
      <${Outcome} of=${form} />
    <//>`;
}

function NotYetNormal({ door, change }) {
  const action = useAction(`Mode of ${door.id}`);
  if (door.mode === "normal") return null;
  if (door.mode === "lockdown")
    return html`<${Notice} kind="warn">This door is in lockdown, so it unlocks for nobody.<//>`;
  async function goLive() {
    ask("From now on, this door unlocks for everyone whom it admits. Go ahead?");
    await change({ mode: "normal" });
  }
  return html`
    <${Notice} kind="warn">
      <span>This door only observes: it records decisions, but does not unlock, even for a test.</span>
      <${Button} busy=${action.busy} onClick=${() => action.run(goLive)}>Switch to normal mode<//>
    <//>
    <${Outcome} of=${action} />`;
}
