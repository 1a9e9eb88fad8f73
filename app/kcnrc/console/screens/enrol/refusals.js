// Finds which photos a refused enrolment was about.

import { withPhotos } from "../../core/api.js";
import { whyRejected } from "../../words/problems.js";

/** By the refusal that each overrides. */
export const OVERRIDES = {
  lookalike: "They are different people; store the marked photo",
  mismatch: "It is the same person; store the marked photo",
};

export const isDoubt = (problem) => Object.hasOwn(OVERRIDES, problem.code);

/** Pairs of a photo that can never be used, and the reason in words. */
export function faultsFrom(problem, sent) {
  if (problem.code === "too_many_pixels") return new Map([[sent[problem.photoIndex], problem.message]]);
  return new Map((problem.body?.rejected ?? []).map((rejection) => [sent[rejection.index], whyRejected(rejection)]));
}

/** Pairs of a photo that seems to show someone else, and `matches`, their id if they are enrolled. */
export async function doubtsFrom(problem, sent, api, id) {
  const all = sent.map((photo) => [photo, { matches: problem.body.matches }]);
  if (problem.code === "mismatch" || sent.length === 1) return all;
  // The refusal names no photo, so each is tried alone, in a dry run.
  const found = [];
  for (const photo of sent) {
    await api.post("enroll", withPhotos([photo], { person_id: id, dry_run: true })).catch((refused) => {
      if (isDoubt(refused)) found.push([photo, { matches: refused.body.matches }]);
    });
  }
  return found.length ? found : all;
}
