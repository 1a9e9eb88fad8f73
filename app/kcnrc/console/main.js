// Signing in, and moving between pages.

import { call, remember, session } from "./api.js";
import { action, field, fill, h, notice, reporting } from "./dom.js";
import { enrolPage } from "./enrol.js";
import { eventsPage } from "./events.js";
import { keysPage } from "./keys.js";
import { modelPage } from "./model.js";
import { peoplePage } from "./people.js";
import { tryPage } from "./try.js";

const PAGES = {
  try: ["Try it", tryPage, () => true],
  enrol: ["Enrol", enrolPage, (me) => me.role !== "door"],
  people: ["People", peoplePage, (me) => me.role !== "door"],
  events: ["Events", eventsPage, (me) => me.role === "admin"],
  model: ["Model", modelPage, (me) => me.role !== "door"],
  keys: ["Keys", keysPage, (me) => me.role === "admin" && !me.galleries],
};
const brand = () => h("span.brand", {}, h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }), "kcnrc");
let galleries = [];
let leaving = new AbortController(); // Stops a page's camera and streams.

async function signIn() {
  const me = await call("GET", "keys/me");
  galleries = me.role === "door" ? (me.galleries ?? ["default"]) : (await call("GET", "galleries")).items.map((one) => one.id);
  if (!galleries.includes(session.gallery)) remember("gallery", galleries.includes("default") ? "default" : galleries[0]);
  session.me = me;
  showPage();
}

function showSignIn(message) {
  leaving.abort();
  session.me = null;
  remember("key", null);
  const status = h("div", {}, message && notice("bad", message));
  const submit = action(status, async (form) => {
    session.key = form.elements.key.value.trim();
    await signIn();
    remember("key", session.key);
  });
  const form = h("form.card", { onsubmit: submit },
    brand(),
    h("h1", {}, "Sign in"),
    field("API key", { name: "key", type: "password", required: true }),
    h("button.primary", {}, "Sign in"),
    status,
    h("p.quiet", {}, "The first start shows an admin key, or writes it to admin.key in the data folder. ",
      "To replace a lost one, run ", h("code", {}, "kcnrc keys create --name admin --role admin"), " on the host."));
  fill(document.body, h("main.narrow", {}, form));
  form.elements.key.focus();
}

function showPage() {
  if (!session.me) return;
  leaving.abort();
  leaving = new AbortController();
  const allowed = Object.entries(PAGES).filter(([, [, , mayUse]]) => mayUse(session.me));
  const [current, [title, render]] = allowed.find(([name]) => `#${name}` === location.hash) ?? allowed[0];
  const chooseGallery = (event) => { remember("gallery", event.target.value); showPage(); };
  const heading = h("h1", { tabindex: -1 }, title), status = h("div"), content = h("div.stack");
  document.title = `${title} · kcnrc`;
  fill(document.body,
    h("header", {},
      brand(),
      h("nav", {}, allowed.map(([name, [text]]) => h("a", { href: `#${name}`, "aria-current": name === current && "page" }, text))),
      galleries.length > 1 && h("select", { "aria-label": "Gallery", onchange: chooseGallery },
        galleries.map((id) => h("option", { selected: id === session.gallery }, id))),
      h("button", { onclick: () => showSignIn() }, "Sign out")),
    h("main", {}, heading, status, content));
  heading.focus();
  reporting(status, () => render(content, leaving.signal));
}

addEventListener("hashchange", showPage);
addEventListener("signedout", (event) => showSignIn(event.detail));
// A photo dropped beside its target must not replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
if (session.key) signIn().catch((error) => showSignIn(error.message));
else showSignIn();
