import { call, withImages } from "./api.js";
import { photoSource } from "./camera.js";
import { action, button, check, field, fill, h, notice, picture } from "./dom.js";

const OVERRIDES = {
  lookalike: (problem) => [`This face already matches ${problem.matches}.`, "They are different people"],
  mismatch: () => ["This face is clearly not the one in this id's other photos.", "It is the same person"],
};

export function enrolPage(page, signal) {
  let photos = [];
  const status = h("div.stack"), chosen = h("div.faces"), overrides = h("div");
  const showPhotos = () => fill(chosen,
    photos.length ? photos.map((photo, index) => h("div", {},
      picture(photo, `Photo ${index + 1}`),
      button("Remove", status, () => { photos.splice(index, 1); showPhotos(); }, ".link")))
      : h("p.quiet", {}, "No photos yet. Three, taken where the door is, work best."));
  const source = photoSource({ signal, status, captureLabel: "Take photo", onPhotos(more) { photos.push(...more); showPhotos(); } });
  const guidance = (rejected) => rejected.map(({ index, detail }) => notice("warn", `Photo ${index + 1}: ${detail}`));

  async function enrol(form) {
    if (!photos.length) throw new Error("Add at least one photo.");
    try {
      const done = await call("POST", "enroll", { body: withImages(photos, Object.fromEntries(new FormData(form))) });
      const saved = notice("good", `Enrolled ${done.person_id} with ${done.faces.length} of ${photos.length} photos. `, h("a", { href: "#try" }, "Try it"));
      fill(status, saved, guidance(done.rejected), done.notice && notice("warn", done.notice));
      photos = [];
      form.reset();
      fill(overrides);
      showPhotos();
    } catch (error) {
      const { problem } = error;
      if (problem?.rejected) return fill(status, notice("bad", "No photo was usable, so nothing was stored."), guidance(problem.rejected));
      if (!OVERRIDES[problem?.code]) throw error;
      const [message, label] = OVERRIDES[problem.code](problem);
      fill(status, notice("bad", message, " Nothing was stored."));
      if (!form.elements[`allow_${problem.code}`]) overrides.append(check(label, { name: `allow_${problem.code}`, value: "true" }));
    }
  }

  showPhotos();
  fill(page, h("div.columns", {}, source.element,
    h("form.card", { onsubmit: action(status, enrol) },
      field("Person id", { name: "person_id", required: true, maxlength: 200 }),
      field("Name (optional)", { name: "name", maxlength: 200 }),
      chosen, overrides, h("button.primary", {}, "Enrol"), status)));
}
