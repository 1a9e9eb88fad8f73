// Builds elements. Text always goes in as text, never as markup.

const SVG_TAGS = new Set(["svg", "rect", "line", "text"]);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));
export const notice = (kind, ...text) => h(`p.notice.${kind}`, { role: kind === "bad" ? "alert" : "status" }, text);
export const empty = (text) => h("p.empty", {}, text);
export const field = (label, attributes) => h("label", {}, label, h("input", { autocomplete: "off", ...attributes }));
export const check = (label, attributes) => h("label.check", {}, h("input", { type: "checkbox", ...attributes }), label);
export const badge = (kind, text) => h(`span.badge.${kind}`, {}, text);
export const when = (moment) => (moment ? new Date(moment).toLocaleString() : "");
export const commaList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
export const row = (cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));

export function table(headings, rows) {
  const head = h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text))));
  return h("div.scroll", { tabindex: 0 }, h("table", {}, head, h("tbody", {}, rows.map(row))));
}

// Runs work, and shows its failure in `status`.
export async function reporting(status, work) {
  try {
    fill(status);
    await work();
  } catch (error) {
    if (error.name !== "AbortError") fill(status, notice("bad", error.message));
  }
}

// An event handler that ignores further presses until its work is done.
export function action(status, work) {
  return async (event) => {
    event.preventDefault();
    const source = event.currentTarget, button = event.submitter ?? source;
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await reporting(status, () => work(source));
    button.ariaDisabled = null;
  };
}

export const button = (label, status, work, kind = "") => h(`button${kind}`, { type: "button", onclick: action(status, work) }, label);

export function picture(blob, alt) {
  const url = URL.createObjectURL(blob), forget = () => URL.revokeObjectURL(url);
  return h("img", { src: url, alt, onload: forget, onerror: forget });
}
