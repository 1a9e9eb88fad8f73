import { call, isAdmin, session } from "./api.js";
import { action, badge, button, empty, field, fill, h, notice, reporting, table, when } from "./dom.js";

const WIDTH = 480, HEIGHT = 190, MARGIN = 16;
const sum = (counts) => counts.reduce((a, b) => a + b, 0);

export async function modelPage(page, signal, message) {
  const model = await call("GET", "model", { signal }), basis = model.threshold_basis;
  const status = h("div", {}, message && notice("good", message)), plot = h("div.stack"), pairs = h("div");
  const figures = {
    People: model.people, Faces: model.faces, Threshold: model.threshold?.toFixed(3) ?? "None",
    "With a badge": model.verify_threshold?.toFixed(3) ?? "None", Features: model.features, Method: model.method, Version: model.version,
  };
  async function setBudget(form) {
    await call("PATCH", `galleries/${session.gallery}`, { body: { false_accept_rate: 1 / form.elements.odds.valueAsNumber } });
    await modelPage(page, signal, "The new budget holds from now on.");
  }
  async function reload() {
    await modelPage(page, signal, `Model ${(await call("POST", "model/reload")).version} is serving.`);
  }
  const odds = { name: "odds", type: "number", min: 10, max: 1e9, required: true, value: Math.round(1 / model.false_accept_rate), readOnly: !isAdmin() };
  fill(page,
    [model.notice, model.fit_error, model.erasure_pending && "An erasure is still being completed."].map((text) => text && notice("warn", text)),
    h("dl.card.figures", {}, Object.entries(figures).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
    h("div.columns", {},
      h("form.card", { onsubmit: action(status, setBudget) },
        h("h2", {}, "False-accept budget"),
        h("div.row", {}, field("Admit at most one stranger's attempt in", odds), isAdmin() && h("button.primary", {}, "Set budget")),
        h("p", {}, basis.summary),
        basis.extrapolated.map((text) => h("p.quiet", {}, text)),
        h("div.row", {}, isAdmin() && button("Reload model", status, reload), model.fitted_at && h("p.quiet", {}, `Fitted ${when(model.fitted_at)}`)),
        status),
      h("section.card", {}, h("h2", {}, "Scores"), plot)),
    h("section.card", {}, h("h2", {}, "Closest pairs"), pairs));

  reporting(plot, async () => fill(plot, histogram(await call("GET", "model/scores", { signal }), model.threshold)));
  reporting(pairs, async () => {
    const { items } = await call("GET", "model/closest-pairs", { query: { limit: 8 }, signal });
    fill(pairs, items.length ? table(["Person", "Resembles", "Cosine"], items.map((pair) => [...pair.person_ids, pair.cosine.toFixed(2)]))
      : empty("Twins, and one person under two ids, show up here once two people are enrolled."));
  });
}

function histogram({ edges, genuine, strangers }, threshold) {
  if (!sum(genuine) && !sum(strangers)) return empty("This needs five people, or someone with two faces.");
  const x = (score) => MARGIN + score * (WIDTH - 2 * MARGIN);
  const bars = (counts, kind) => counts.map((count, bin) => {
    const height = (count / Math.max(1, ...counts)) * (HEIGHT - 2 * MARGIN);
    return h(`rect.bar.${kind}`, { x: x(edges[bin]), y: HEIGHT - height, width: x(edges[1]) - MARGIN - 1, height });
  });
  return [
    h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT + 20}`, role: "img", "aria-label": "Histograms of genuine and strangers' scores" },
      bars(strangers, "bad"), bars(genuine, "good"),
      [0, 0.25, 0.5, 0.75, 1].map((score) => h("text", { x: x(score), y: HEIGHT + 16 }, score)),
      threshold && [h("line", { x1: x(threshold), x2: x(threshold), y1: MARGIN, y2: HEIGHT }), h("text", { x: x(threshold), y: 11 }, "threshold")]),
    h("div.row", {}, badge("bad", `${sum(strangers)} as strangers`), badge("good", `${sum(genuine)} genuine`)),
    h("p.quiet", {}, "From the gallery's own faces, each held out in turn."),
  ];
}
