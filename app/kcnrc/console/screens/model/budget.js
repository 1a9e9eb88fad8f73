// The false-accept budget, and what a new one would do, said before it is saved.

import { useForm } from "../../core/forms.js";
import { html } from "../../core/html.js";
import { ask, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { typingPause } from "../../core/state.js";
import { Field, Form, Submit } from "../../parts/controls.js";
import { Card, Notice, Outcome } from "../../parts/layout.js";
import { odds } from "../../words/format.js";
import { plain } from "../../words/problems.js";

const LOOSEST = 10;
const STRICTEST = 1e9;
const WORRYING_ODDS = 1e5; // Where there is no threshold to judge by yet.
const WORRYING_SHARE = 0.1; // Of genuine attempts turned away.
const WORRYING_RISE = 0.1; // Of the threshold, as a gallery's own photos score higher than faces at a door.

export function Budget({ model, scores, onSaved }) {
  const { api, isAdmin, gallery } = useSession();
  const form = useForm("Budget", { odds: String(Math.round(1 / model.false_accept_rate)) });
  const typed = Number(form.values.odds);
  const isByHand = model.threshold_basis.source === "manual";

  const isWorthTelling = isAdmin && typed >= LOOSEST && typed <= STRICTEST && (isByHand || "odds" in form.changed);

  async function foresee(signal) {
    const [now, forecast, matches, own] = await Promise.all([
      api.get("model", {}, signal),
      api.get("model/forecast", { false_accept_rate: 1 / typed }, signal),
      api.list("events", { type: "identify", decision: "match", limit: 200 }, signal),
      scores ?? api.get("model/scores", {}, signal),
    ]);
    return consequences(typed, now, forecast, own.genuine_scores, matches);
  }

  const afterTyping = (signal) => isWorthTelling && typingPause().then(() => foresee(signal));
  const { value: foreseen } = useReply(afterTyping, [typed, isWorthTelling]);

  async function save() {
    const { lines, isWorrying } = await foresee();
    if (isWorrying) ask(`${lines.join("\n")}\n\nSet this budget all the same?`);
    await api.patch(`galleries/${gallery}`, { false_accept_rate: 1 / typed, threshold: null });
    const latest = await api.get("model");
    onSaved(latest);
    const threshold = latest.threshold?.toFixed(3) ?? "not set yet";
    return `The budget is ${odds(latest.false_accept_rate)}, and the threshold ${threshold}.`;
  }

  return html`
    <${Card} title="False-accept budget">
      <p>${plain(model.threshold_basis.summary)}</p>
      ${model.threshold_basis.extrapolated.map((text) => html`<p class="hint">${plain(text)}</p>`)}
      <${Form} form=${form} save=${() => isAdmin && save()}>
        <${Field} label="Admit at most one stranger's attempt in" type="number" required min=${LOOSEST} max=${STRICTEST}
          readOnly=${!isAdmin} ...${form.field("odds")} />
        ${
          foreseen &&
          html`<${Notice} kind=${foreseen.isWorrying ? "warn" : "quiet"}>
            <div>${foreseen.lines.map((line) => html`<p>${line}</p>`)}</div>
          <//>`
        }
        ${isAdmin && html`<div class="row"><${Submit} form=${form}>Set budget<//></div>`}
        <${Outcome} of=${form} />
      <//>
    <//>`;
}

function consequences(typed, model, forecast, genuineScores, matches) {
  const isByHand = model.threshold_basis.source === "manual";
  const lines = isByHand
    ? [`No budget holds under the hand-set threshold of ${model.threshold.toFixed(3)}. Setting one removes it.`]
    : [];
  if (forecast.threshold === null) {
    lines.push(
      `This budget gives no threshold, so nobody would be admitted. ${plain(forecast.threshold_basis.summary)}`,
    );
    if (typed > WORRYING_ODDS) lines.push("A budget this strict may lock out everyone who is enrolled later.");
    return { lines, isWorrying: isByHand || model.faces > 0 || typed > WORRYING_ODDS };
  }

  const strictest = Math.max(forecast.threshold, ...Object.values(forecast.doors));
  const atDoors = strictest > forecast.threshold ? `, and up to ${strictest.toFixed(3)} at doors` : "";
  lines.push(`The threshold would be ${forecast.threshold.toFixed(3)}${atDoors}.`);
  const tests = [
    ["of the gallery's own photos", genuineScores.map((score) => score <= strictest)],
    ["recent matches", matches.map(({ door, score }) => score <= (forecast.doors[door] ?? forecast.threshold))],
  ]
    .map(([what, outcomes]) => ({ what, tried: outcomes.length, missed: outcomes.filter(Boolean).length }))
    .filter(({ tried }) => tried);
  lines.push(...tests.map(({ what, tried, missed }) => `It would turn away ${missed} of ${tried} ${what}.`));
  if (!tests.length) lines.push("Nobody has two photos or a match yet, so how many it would turn away is not known.");

  const share = strictest >= 1 ? 1 : Math.max(0, ...tests.map(({ tried, missed }) => missed / tried));
  const isSteep = forecast.threshold > model.threshold + WORRYING_RISE;
  if (share > 0.9) lines.push("That would lock out everyone, or nearly everyone.");
  else if (isSteep) lines.push("That is much stricter than now, and may lock people out at doors.");
  lines.push(...forecast.threshold_basis.extrapolated.map(plain));
  return { lines, isWorrying: isByHand || isSteep || share > WORRYING_SHARE };
}
