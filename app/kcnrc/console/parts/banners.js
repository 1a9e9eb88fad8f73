// What stands above every screen: trouble with the service, announcements, and new keys' secrets.

import { trouble } from "../core/connection.js";
import { html, useLayoutEffect, useRef, useState } from "../core/html.js";
import { dismiss, issuedKeys, messages } from "../core/messages.js";
import { useShared } from "../core/state.js";
import { Button } from "./controls.js";
import { Notice } from "./layout.js";

export function Trouble() {
  const words = useShared(trouble);
  return words && html`<${Notice} kind="bad">${words}<//>`;
}

export function Banners() {
  return html`
    <div class="banners">
      <${Trouble} />
      ${useShared(messages).map(
        (message) => html`
          <${Notice} kind=${message.kind}>
            <span>${message.text}</span>
            <${Button} kind="link" onClick=${() => dismiss(messages, message)}>Dismiss<//>
          <//>`,
      )}
    </div>`;
}

export const IssuedKeys = () => useShared(issuedKeys).map((key) => html`<${IssuedKey} key=${key.id} issued=${key} />`);

function IssuedKey({ issued }) {
  const secret = useRef();
  const [said, say] = useState("");
  useLayoutEffect(() => {
    secret.current.scrollIntoView({ block: "center" });
  }, []);

  async function copy() {
    getSelection().selectAllChildren(secret.current);
    try {
      await navigator.clipboard.writeText(issued.key);
      say("Copied.");
    } catch {
      // Plain HTTP has no clipboard API.
      say(document.execCommand("copy") ? "Copied." : "The key is selected; copy it by hand.");
    }
  }

  return html`
    <section class="card secret" aria-label="New key ${issued.name}">
      <p role="status">The key <strong>${issued.name}</strong> is ready. Copy it now; it cannot be shown again.</p>
      <code ref=${secret}>${issued.key}</code>
      <div class="row">
        <${Button} kind="primary" onClick=${copy}>Copy<//>
        <${Button} onClick=${() => dismiss(issuedKeys, issued)}>Dismiss<//>
        <span role="status">${said}</span>
      </div>
    </section>`;
}
