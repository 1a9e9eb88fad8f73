// Signs in, and provides the session. The key lives in this tab alone, and goes when the tab closes.

import { client } from "./core/api.js";
import { watchConnection } from "./core/connection.js";
import { keepFocus } from "./core/focus.js";
import { html, render, useMemo, useState } from "./core/html.js";
import { issuedKeys, messages } from "./core/messages.js";
import { useReply } from "./core/requests.js";
import { Session } from "./core/session.js";
import { Trouble } from "./parts/banners.js";
import { Button } from "./parts/controls.js";
import { Loaded } from "./parts/layout.js";
import { forgetPictures } from "./parts/pictures.js";
import { Shell } from "./screens/shell.js";
import { SignIn } from "./screens/sign-in.js";

function Console() {
  const [{ key, farewell }, setVisit] = useState({ key: sessionStorage.getItem("key") });

  function signIn(newKey) {
    sessionStorage.setItem("key", newKey);
    messages.set([]);
    issuedKeys.set([]);
    setVisit({ key: newKey });
  }

  function signOut(why) {
    if (sessionStorage.getItem("key") !== key) return; // A late refusal of an earlier key.
    sessionStorage.clear();
    forgetPictures();
    setVisit({ farewell: why });
  }

  if (!key) return html`<${SignIn} farewell=${farewell} onKey=${signIn} />`;
  return html`<${SignedIn} key=${key} secret=${key} signOut=${signOut} />`;
}

function SignedIn({ secret, signOut }) {
  const connect = (gallery) => client(secret, gallery, () => signOut("Your key was revoked, so you are signed out."));
  const [chosen, setChosen] = useState(sessionStorage.getItem("gallery"));
  const reach = useReply((signal) => reachOf(connect(), signal), [], { everyMs: 30_000 });
  const { me, ids = [], home } = reach.value ?? {};
  const gallery = [chosen, home].find((id) => ids.includes(id)) ?? ids[0];
  const api = useMemo(() => connect(gallery), [gallery]);

  function chooseGallery(id) {
    sessionStorage.setItem("gallery", id);
    if (!ids.includes(id)) reach.set({ ...reach.value, ids: [...ids, id] });
    setChosen(id);
  }

  if (!me) {
    return html`
      <main class="narrow stack">
        <${Trouble} />
        <${Loaded} reply=${reach} />
        ${reach.problem && html`<${Button} onClick=${() => signOut()}>Sign out<//>`}
      </main>`;
  }
  const isAdmin = me.role === "admin";
  const session = { api, me, isAdmin, isOwner: isAdmin && !me.galleries, gallery, galleries: ids };
  return html`
    <${Session.Provider} value=${session}><${Shell} chooseGallery=${chooseGallery} signOut=${() => signOut()} /><//>`;
}

async function reachOf(api, signal) {
  const me = await api.get("keys/me", {}, signal);
  return { me, ...(me.role !== "auditor" && (await api.get("keys/me/galleries", {}, signal))) };
}

// A photo dropped beside its target must not replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
keepFocus();
watchConnection();
render(html`<${Console} />`, document.getElementById("console"));
