import { client } from "../core/api.js";
import { useForm } from "../core/forms.js";
import { html, useLayoutEffect } from "../core/html.js";
import { Trouble } from "../parts/banners.js";
import { Field, Form, Submit } from "../parts/controls.js";
import { Notice, Outcome } from "../parts/layout.js";
import { Problem } from "../words/problems.js";

export const Brand = () =>
  html`<span class="brand"><img src="console/icon.svg" alt="" width="26" height="26" />kcnrc</span>`;

export function SignIn({ farewell, onKey }) {
  const form = useForm("Signing in", { key: "" });
  useLayoutEffect(() => {
    document.title = "Sign in · kcnrc";
    document.querySelector("input").focus();
  }, []);

  async function signIn() {
    const key = form.values.key.trim();
    if (!key) throw new Problem("Fill this in.", { field: "key" });
    if (/[“”„‘’«»\p{C}]/u.test(key)) {
      throw new Problem("This has quotation marks or hidden characters in it. Paste the key alone.", { field: "key" });
    }
    try {
      await client(key).get("keys/me");
    } catch (problem) {
      if (problem.mayPass) throw new Problem("The service cannot check the key just now. Try again in a moment.");
      throw new Problem(problem.message, { field: "key" });
    }
    onKey(key);
  }

  return html`
    <main class="narrow">
      <${Form} class="card" form=${form} save=${signIn}>
        <${Brand} />
        <h1>Sign in</h1>
        <${Trouble} />
        ${farewell && html`<${Notice} kind="warn">${farewell}<//>`}
        <${Field} label="API key" type="password" ...${form.field("key")} />
        <${Submit} form=${form}>Sign in<//>
        <${Outcome} of=${form} />
        <p class="hint">
          The first start shows an admin key, or writes it to admin.key in the data folder. To replace a lost one,
          run <code>kcnrc keys create --name admin --role admin</code> on the host.
        </p>
      <//>
    </main>`;
}
