import { html } from "../../core/html.js";
import { useAction, useReply } from "../../core/requests.js";
import { useSession } from "../../core/session.js";
import { Button } from "../../parts/controls.js";
import { Card, Empty, Facts, Loaded, Notice, Outcome, Table } from "../../parts/layout.js";
import { PersonById } from "../../parts/pictures.js";
import { when } from "../../words/format.js";
import { plain } from "../../words/problems.js";
import { Budget } from "./budget.js";
import { Histogram } from "./histogram.js";

const PAIR_COLUMNS = {
  Person: (pair) => html`<${PersonById} id=${pair.person_ids[0]} />`,
  Resembles: (pair) => html`<${PersonById} id=${pair.person_ids[1]} />`,
  Likeness: (pair) => pair.cosine.toFixed(2),
};

export function Model() {
  const { api, isAdmin } = useSession();
  const model = useReply((signal) => api.get("model", {}, signal), []);
  const scores = useReply((signal) => api.get("model/scores", {}, signal), []);
  const pairs = useReply((signal) => api.list("model/closest-pairs", { limit: 8 }, signal), []);
  const reloading = useAction("Reloading the model");

  async function reload() {
    const latest = await api.post("model/reload");
    model.set(latest);
    scores.refresh();
    pairs.refresh();
    return `Model ${latest.version} is serving.`;
  }

  const drawPairs = (items) =>
    items.length
      ? html`<${Table} label="Closest pairs" columns=${PAIR_COLUMNS} items=${items} />`
      : html`<${Empty}>Twins, and one person under two ids, show up here once two people are enrolled.<//>`;

  const draw = (info) => html`
    ${[info.notice, info.fit_error, info.erasure_pending && "An erasure is still being completed."].map(
      (text) => text && html`<${Notice} kind="warn">${plain(text)}<//>`,
    )}
    <${Card}>
      <${Facts} kind="figures" of=${figuresOf(info)} />
      <div class="row">
        ${isAdmin && html`<${Button} busy=${reloading.busy} onClick=${() => reloading.run(reload)}>Reload model<//>`}
        ${info.fitted_at && html`<p class="hint">Fitted ${when(info.fitted_at)}</p>`}
      </div>
      <${Outcome} of=${reloading} />
    <//>
    <div class="columns">
      <${Budget} model=${info} scores=${scores.value} onSaved=${model.set} />
      <${Card} title="Scores">
        <${Loaded} reply=${scores}>${(found) => html`<${Histogram} ...${found} threshold=${info.threshold} />`}<//>
      <//>
    </div>
    <${Card} title="Closest pairs"><${Loaded} reply=${pairs}>${drawPairs}<//><//>`;

  return html`<${Loaded} reply=${model}>${draw}<//>`;
}

const figuresOf = (model) => [
  ["People", model.people.toLocaleString()],
  ["Faces", model.faces.toLocaleString()],
  ["Threshold", model.threshold?.toFixed(3) ?? "None"],
  ["With a badge", model.verify_threshold?.toFixed(3) ?? "None"],
  ["Features", model.features],
  ["Method", model.method],
  ["Version", String(model.version)],
];
