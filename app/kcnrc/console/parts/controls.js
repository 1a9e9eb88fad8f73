// Labelled native controls. Each takes `value`, `onChange` and `error`, as `form.field(name)` gives them.

import { bringIntoView } from "../core/focus.js";
import { html, useId } from "../core/html.js";

const DATE_LIMITS = {
  date: { min: "1900-01-01", max: "9999-12-30" },
  "datetime-local": { min: "1900-01-02T00:00", max: "9999-12-31T23:59" },
};

export const FieldError = ({ error, id }) =>
  error && html`<p class="error" role="alert" id=${id} ref=${bringIntoView}>${error}</p>`;

export function Field({ as: Tag = "input", label, hint, error, value, onChange, ...attributes }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${Tag} id=${id} autocomplete="off" value=${value ?? ""} onInput=${(event) => onChange(event.target.value)}
        aria-invalid=${Boolean(error)} aria-describedby="${id}-error ${id}-hint"
        ...${DATE_LIMITS[attributes.type]} ...${attributes} />
      <${FieldError} error=${error} id="${id}-error" />
      ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
    </div>`;
}

/** Each of `options` is a value, or a pair of a value and its text. */
export const Select = ({ options, ...field }) => html`
  <${Field} as="select" ...${field}>
    ${options.map((one) => [one].flat()).map(([value, text]) => html`<option value=${value}>${text ?? value}</option>`)}
  <//>`;

export const Check = ({ label, value, onChange, name, disabled }) => html`
  <label class="check">
    <input type="checkbox" name=${name} checked=${Boolean(value)} disabled=${disabled}
      onChange=${(event) => onChange(event.target.checked)} />
    <span>${label}</span>
  </label>`;

/** Several of `options`. With `all`, the label of one more box, null stands for all of them. */
export function Choices({ legend, options, all, name, value, onChange, error, disabled, children }) {
  const chosen = value ?? [];
  const toggle = (option, on) => onChange(on ? [...chosen, option] : chosen.filter((other) => other !== option));
  return html`
    <fieldset disabled=${disabled}>
      <legend>${legend}</legend>
      <div class="choices">
        ${
          all &&
          html`<${Check} label=${all} name=${name} value=${!value}
          onChange=${(on) => onChange(on ? null : [])} />`
        }
        ${[...new Set([...options, ...chosen])].map(
          (option) => html`
            <${Check} key=${option} label=${option} name=${name} value=${chosen.includes(option)}
              onChange=${(on) => toggle(option, on)} />`,
        )}
      </div>
      <${FieldError} error=${error} />
      ${children}
    </fieldset>`;
}

/** A busy button is not `disabled`, which would take the focus from it. */
export function Button({ kind, busy, onClick, type = "button", ...attributes }) {
  function press(event) {
    // By its second click, a double click may meet the opposite button.
    if (busy || event.detail > 1) event.preventDefault();
    else onClick?.(event);
  }
  return html`
    <button type=${type} class=${kind} aria-disabled=${busy || undefined} onClick=${press} ...${attributes} />`;
}

export const Submit = ({ form, ...button }) =>
  html`<${Button} type="submit" kind="primary" busy=${form.busy} ...${button} />`;

/** The browser's own bubbles are off, as `useForm` puts words beside the field. */
export const Form = ({ form, save, ...attributes }) =>
  html`<form class="stack" noValidate onSubmit=${form.submit(save)} ...${attributes} />`;
