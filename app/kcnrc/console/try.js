import { call, withImages } from "./api.js";
import { photoSource } from "./camera.js";
import { empty, fill, h, notice } from "./dom.js";

const TITLES = {
  match: "Match", unknown: "Unknown", ambiguous: "Ambiguous", denied: "Denied", not_live: "Not live",
  no_face: "No face", low_quality: "Low quality",
};
const percent = (share) => `${100 * share}%`;

export function tryPage(page, signal) {
  const status = h("div"), result = h("div.stack", { "aria-live": "polite" }, empty("The decision appears here."));
  const source = photoSource({
    signal, status, captureLabel: "Identify",
    async onPhotos(photos) {
      fill(result); // An earlier match must never stand beside a later photo.
      const answer = await call("POST", "identify", { body: withImages(photos), signal });
      await source.outline(photos.length === 1 && answer.face?.box, answer.decision);
      fill(result, verdict(answer));
    },
  });
  fill(page, h("div.columns", {}, source.element, h("section.card", {}, status, result)));
}

function verdict({ decision, reason, detail, person, candidates, threshold, model, faces_found, liveness }) {
  return [
    h("div", {},
      h(`p.verdict.${decision}`, {}, TITLES[decision]),
      h("p", {}, person ? [h("strong", {}, person.id), person.name && ` · ${person.name}`] : detail)),
    reason === "empty_gallery" && h("a", { href: "#enrol" }, "Enrol the first person"),
    decision === "match" && liveness === "spoof" && notice("warn", "The face does not seem live. A door that enforces liveness would refuse it."),
    faces_found > 1 && h("p.quiet", {}, `${faces_found} faces were found; the most prominent was judged.`),
    candidates.length > 0 && h("h2", {}, "Candidates"),
    candidates.map(({ person_id, score }) => h("div.candidate", {},
      h("span", {}, person_id),
      h(`svg.${person_id === person?.id ? "good" : "quiet"}`, { "aria-hidden": "true" },
        h("rect.track", { width: "100%", y: 4, height: 14, rx: 4 }),
        h("rect.bar", { width: percent(score), y: 4, height: 14, rx: 4 }),
        threshold && h("line", { x1: percent(threshold), x2: percent(threshold), y2: 22 })),
      h("span", {}, score.toFixed(2)))),
    h("p.quiet", {}, threshold && `Threshold ${threshold.toFixed(2)} · `, `${model.features}, model ${model.version}`),
  ];
}
