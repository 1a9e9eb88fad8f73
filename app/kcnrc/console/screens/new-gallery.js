import { useForm } from "../core/forms.js";
import { html } from "../core/html.js";
import { announce } from "../core/messages.js";
import { useSession } from "../core/session.js";
import { useTied } from "../core/state.js";
import { Field, Form, Submit } from "../parts/controls.js";
import { Dialog } from "../parts/dialog.js";
import { Outcome } from "../parts/layout.js";

export function NewGallery({ onCreated, onClose }) {
  const { api } = useSession();
  const form = useForm("New gallery", { id: "" });
  const [, , isOpen] = useTied(null, []);

  async function create() {
    const { id } = await api.post("galleries", { id: form.values.id.trim() });
    announce("good", `The gallery ${id} is created.`);
    if (!isOpen()) return; // The user has moved on, and must not find themselves in another gallery.
    onCreated(id);
    onClose();
  }

  return html`
    <${Dialog} title="New gallery" onClose=${onClose}>
      <${Form} form=${form} save=${create}>
        <p>A gallery is a separate set of people, such as one site's. Each door looks in one gallery.</p>
        <${Field} label="Id" hint="Such as head-office. It cannot be changed later." required autofocus
          ...${form.field("id")} />
        <div class="row"><${Submit} form=${form}>Create gallery<//></div>
        <${Outcome} of=${form} />
      <//>
    <//>`;
}
