import { html } from "../../core/html.js";
import { Badge, Empty } from "../../parts/layout.js";

const WIDTH = 480;
const HEIGHT = 190;
const MARGIN = 16;
const sum = (counts) => counts.reduce((total, one) => total + one, 0);
const x = (score) => MARGIN + score * (WIDTH - 2 * MARGIN);

export function Histogram({ edges, genuine, strangers, threshold }) {
  if (!sum(genuine) && !sum(strangers)) return html`<${Empty}>This needs five people, or someone with two faces.<//>`;
  const bars = (counts, kind) =>
    counts.map((count, bin) => {
      const height = (count / Math.max(1, ...counts)) * (HEIGHT - 2 * MARGIN);
      return html`<rect class="fill ${kind}" x=${x(edges[bin])} y=${HEIGHT - height}
        width=${x(edges[1]) - MARGIN - 1} height=${height} />`;
    });
  return html`
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT + 20}" role="img" aria-label="Histograms of genuine and strangers' scores">
      ${bars(strangers, "bad")}
      ${bars(genuine, "good")}
      ${[0, 0.25, 0.5, 0.75, 1].map((score) => html`<text x=${x(score)} y=${HEIGHT + 16}>${score}</text>`)}
      ${
        threshold &&
        html`
          <line x1=${x(threshold)} x2=${x(threshold)} y1=${MARGIN} y2=${HEIGHT} />
          <text x=${x(Math.min(threshold, 0.96))} y="11">threshold</text>`
      }
    </svg>
    <div class="row">
      <${Badge} kind="bad">${sum(strangers)} as strangers<//>
      <${Badge} kind="good">${sum(genuine)} genuine<//>
    </div>
    <p class="hint">From the gallery's own faces, each held out in turn.</p>`;
}
