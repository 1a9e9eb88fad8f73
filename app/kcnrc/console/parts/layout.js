import { bringIntoView } from "../core/focus.js";
import { html, useId } from "../core/html.js";
import { DECISIONS, toneOf } from "../words/terms.js";

export const Notice = ({ kind, children }) =>
  html`<div class="notice ${kind}" role=${kind === "bad" ? "alert" : "status"}>${children}</div>`;
export const Badge = ({ kind, children }) => html`<span class="badge ${kind}">${children}</span>`;
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;
export const Decision = ({ of }) => html`<${Badge} kind=${toneOf(of)}>${DECISIONS[of]}<//>`;
export const LiveBadge = ({ isLive }) =>
  html`<span role="status"><${Badge} kind=${isLive ? "good" : "warn"}>${isLive ? "Live" : "Reconnecting"}<//></span>`;

export function Card({ title, aside, children }) {
  const id = useId();
  return html`
    <section class="card" aria-labelledby=${title && id}>
      ${title && html`<div class="bar"><h2 id=${id}>${title}</h2>${aside}</div>`}
      ${children}
    </section>`;
}

/** How an action or a form ended, unless a field says it already. */
export function Outcome({ of: { done, problem, changed = {}, isBesideField } }) {
  if (problem ? isBesideField?.() : !done) return null;
  let [kind, words] = ["good", done];
  if (problem) [kind, words] = ["bad", problem.message];
  else if (Object.keys(changed).length) [kind, words] = ["warn", `${done} The form has edits that are not saved yet.`];
  return html`<div ref=${bringIntoView}><${Notice} kind=${kind}>${words}<//></div>`;
}

/** Draws a reply with its child, a function, once it is in. */
export const Loaded = ({ reply: { value, problem }, children: draw }) => html`
  ${problem && html`<${Notice} kind="bad">${problem.message}<//>`}
  ${value === undefined ? !problem && html`<${Empty}>Loading…<//>` : draw(value)}`;

/** `columns` gives each heading a function that draws an item's cell. On a phone, the rows become cards. */
export const Table = ({ label, columns, items }) => html`
  <table aria-label=${label}>
    <thead><tr>${Object.keys(columns).map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>
      ${items.map(
        (item) => html`
          <tr key=${item.id}>
            ${Object.entries(columns).map(([heading, cell]) => {
              const content = cell(item);
              return html`<td data-heading=${heading}>${content ? html`<div>${content}</div>` : null}</td>`;
            })}
          </tr>`,
      )}
    </tbody>
  </table>`;

/** Pairs of a name and a value. Those without a value are left out. */
export const Facts = ({ kind = "facts", of }) => html`
  <dl class=${kind}>
    ${of.map(([name, value]) => value && html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;
