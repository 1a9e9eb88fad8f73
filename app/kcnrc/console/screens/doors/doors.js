// The home screen: every door that the key may use, whichever gallery is chosen, as a lockdown covers them all.

import { html, useState } from "../../core/html.js";
import { useLiveEvents } from "../../core/live.js";
import { ask, useAction, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button } from "../../parts/controls.js";
import { Card, LiveBadge, Loaded, Notice, Outcome } from "../../parts/layout.js";
import { count } from "../../words/format.js";
import { DoorCard, isAttempt, LATEST } from "./card.js";
import { Schedules } from "./schedules.js";

const ALL_GALLERIES = { gallery: null };

export function Doors() {
  const { api } = useSession();
  const [attempts, setAttempts] = useState(new Map());
  const [lastChanges, setLastChanges] = useState(new Map());

  // The stream starts from before anything else is read, so that no event falls between the two.
  const newest = async (signal) => (await api.list("events", { ...ALL_GALLERIES, limit: 1 }, signal))[0]?.sequence ?? 0;
  const start = useReply(newest, []);
  const isReady = start.value !== undefined;
  const doors = useReply((signal) => (isReady ? api.list("doors", {}, signal) : undefined), [isReady], {
    everyMs: 15_000,
  });

  const isLive = useLiveEvents(ALL_GALLERIES, start.value, (events) => {
    for (const event of events) {
      if (isAttempt(event)) {
        setAttempts((now) => new Map(now).set(event.door, [event, ...(now.get(event.door) ?? [])].slice(0, LATEST)));
      } else if (/^(door|camera)\./.test(event.type)) {
        setLastChanges((now) => new Map(now).set(event.door, event.sequence));
        if (/created|updated|deleted/.test(event.type)) doors.refresh();
      }
    }
  });

  const card = (door) => html`
    <${DoorCard} key=${door.id} door=${door} live=${attempts.get(door.id)} lastChange=${lastChanges.get(door.id)}
      onChanged=${doors.refresh} />`;
  const draw = (items) => html`
    <${Controls} doors=${items} isLive=${isLive} onChanged=${doors.refresh} />
    <${FirstSteps} hasDoors=${items.length > 0} />
    ${items.length > 0 && html`<div class="doors">${items.map(card)}</div>`}
    <${Schedules} doors=${items} />`;

  return html`<${Loaded} reply=${isReady ? doors : start}>${draw}<//>`;
}

function Controls({ doors, isLive, onChanged }) {
  const { api } = useSession();
  const action = useAction("Lockdown");
  const held = doors.filter((door) => door.mode_after_lockdown).length;
  const extent = `${held} of ${count(doors.length, "door")}`;

  async function lockDown() {
    ask("Lock down all doors? They refuse everyone until the lockdown is lifted.");
    await api.post("lockdown");
    onChanged();
  }

  async function lift() {
    ask("Lift the lockdown? Each door goes back to the mode that it had.");
    const left = (await api.delete("lockdown")).doors;
    onChanged();
    return left.length > 0 && `These stay locked down, as your key may not change them: ${left.join(", ")}.`;
  }

  const button = (label, work) =>
    html`<${Button} kind="bad" busy=${action.busy} onClick=${() => action.run(work)}>${label}<//>`;
  return html`
    <section class="bar" aria-label="All doors">
      <${LiveBadge} isLive=${isLive} />
      <div class="row">
        ${held > 0 && held < doors.length && button("Lock down the rest", lockDown)}
        ${doors.length > 0 && (held ? button("Lift lockdown", lift) : button("Lock down all doors", lockDown))}
        <a class="button primary" href="#door">Add a door</a>
      </div>
    </section>
    ${held > 0 && html`<${Notice} kind="bad">Lockdown: everyone is refused at ${extent}.<//>`}
    <${Outcome} of=${action} />`;
}

function FirstSteps({ hasDoors }) {
  const { api, gallery } = useSession();
  const { value: enrolled } = useReply(async (signal) => (await api.get("people", { limit: 1 }, signal)).total, [api]);
  if (enrolled === undefined || (enrolled && hasDoors)) return null;
  return html`
    <${Card} title="What to do next">
      <p>${enrolled ? "There is no door yet." : `Nobody is enrolled in the gallery ${gallery} yet.`}</p>
      <ol>
        ${!enrolled && html`<li><a href="#enrol">Enrol someone</a>, with the webcam or from photos.</li>`}
        <li><a href="#try">Try a face</a>, to see that they are recognised.</li>
        ${!hasDoors && html`<li><a href="#door">Set up a door</a> with its camera and lock.</li>`}
      </ol>
    <//>`;
}
