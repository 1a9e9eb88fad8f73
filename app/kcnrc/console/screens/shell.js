// The header, and the screen that the address names.

import { html, useLayoutEffect, useRef, useState } from "../core/html.js";
import { dropGoodNews } from "../core/messages.js";
import { route } from "../core/route.js";
import { useSession } from "../core/session.js";
import { useShared } from "../core/state.js";
import { Banners, IssuedKeys } from "../parts/banners.js";
import { Button, Select } from "../parts/controls.js";
import { dialogOpen } from "../parts/dialog.js";
import { Doors } from "./doors/doors.js";
import { DoorSetup } from "./doors/setup.js";
import { Enrol } from "./enrol/enrol.js";
import { Events } from "./events/events.js";
import { Keys } from "./keys.js";
import { Model } from "./model/model.js";
import { NewGallery } from "./new-gallery.js";
import { People } from "./people/people.js";
import { Brand } from "./sign-in.js";
import { Try } from "./try.js";

// A key's home is the first that it may use. Those `ofGallery` start afresh when another gallery is chosen.
const SCREENS = [
  { name: "doors", title: "Doors", View: Doors, roles: ["admin"] },
  { name: "door", title: "Set up a door", View: DoorSetup, roles: ["admin"], under: "doors" },
  { name: "people", title: "People", View: People, roles: ["admin", "enroller"], ofGallery: true },
  { name: "enrol", title: "Enrol", View: Enrol, roles: ["admin", "enroller"], ofGallery: true },
  { name: "try", title: "Try it", View: Try, roles: ["admin", "enroller", "door"], ofGallery: true },
  { name: "events", title: "Events", View: Events, roles: ["admin", "auditor"] },
  { name: "model", title: "Model", View: Model, roles: ["admin", "enroller"], ofGallery: true },
  { name: "keys", title: "Keys", View: Keys, roles: ["admin"], needsOwner: true, ofGallery: true },
];

export function Shell({ chooseGallery, signOut }) {
  const { me, isOwner, gallery, galleries } = useSession();
  const { screen: wanted, parameters } = useShared(route);
  const isCovered = useShared(dialogOpen);
  const [isCreating, setCreating] = useState(false);
  const heading = useRef();
  const allowed = SCREENS.filter(({ roles, needsOwner }) => roles.includes(me.role) && (isOwner || !needsOwner));
  const screen = allowed.find(({ name }) => name === wanted) ?? allowed[0];

  useLayoutEffect(() => {
    document.title = `${screen.title} · kcnrc`;
    heading.current.focus();
  }, [screen]);

  const link = ({ name, title }) =>
    html`<a href="#${name}" aria-current=${name === (screen.under ?? screen.name) ? "page" : undefined}>${title}</a>`;

  return html`
    <header>
      <${Brand} />
      <nav aria-label="Screens" onClick=${dropGoodNews}>${allowed.filter(({ under }) => !under).map(link)}</nav>
      <div class="row gallery">
        ${
          gallery &&
          html`<${Select} label="Gallery" options=${galleries} value=${gallery}
          onChange=${chooseGallery} />`
        }
        ${isOwner && html`<${Button} kind="link" onClick=${() => setCreating(true)}>New gallery<//>`}
      </div>
      <${Button} onClick=${signOut}>Sign out<//>
    </header>
    <main class="stack">
      <h1 ref=${heading} tabindex="-1">${screen.title}</h1>
      ${!isCovered && html`<${Banners} />`}
      <${IssuedKeys} />
      <${screen.View} key="${screen.name} ${screen.ofGallery ? gallery : ""}" parameters=${parameters} />
    </main>
    ${isCreating && html`<${NewGallery} onCreated=${chooseGallery} onClose=${() => setCreating(false)} />`}`;
}
