// The API speaks to programmers. This is the one place where its wording becomes the console's.

import { sentence } from "./format.js";

export const UNREACHABLE = "The service cannot be reached. Trying again…";
export const UNSURE = "The service did not answer, so this may not have gone through. Check, and try again.";

/** `field` is the one that it concerns. `mayPass` means that the same request could work later. */
export class Problem extends Error {
  constructor(message, facts = {}) {
    super(message);
    Object.assign(this, facts);
  }
}

const BY_CODE = {
  invalid_key: "This key is unknown or revoked.",
  too_many_failures: "Too many wrong keys were tried from here. Wait a minute, then check the key.",
  role_required: "Your key may not do this. Ask an administrator.",
  gallery_forbidden: "This needs a key for more galleries than yours has.",
  gallery_not_found: "This gallery no longer exists.",
  person_not_found: "This person is no longer enrolled.",
  face_not_found: "This face has been removed already.",
  door_not_found: "This door no longer exists.",
  schedule_not_found: "This schedule no longer exists.",
  no_camera: "This door has no camera yet.",
  no_lock: "This door has no lock yet.",
  door_mode: "Only a door in normal mode unlocks.",
  wrong_gallery: "A camera needs a gallery of whole photos, and this door's is not one.",
  wrong_input: "This gallery takes vectors from another program, not photos.",
  empty_image: "This file is empty. Choose a photo.",
  unreadable_image: "This file is not a photo, or it is damaged or cut short. Choose a whole JPEG, PNG or HEIC photo.",
  too_many_pixels: "This photo is too large. Use a smaller copy.",
  body_too_large: "That is too much to send at once. Use fewer or smaller photos.",
  body_too_slow: "The connection is too slow for this. Try again, or use a smaller photo.",
  overloaded: "The service is busy. Try again in a moment.",
};

// Applied in order to the service's own sentences.
const REWORDINGS = [
  [/String should match pattern '\^\[A-Za-z0-9\].*/, "use letters a to z, digits and dashes, with no spaces"],
  [/String should match pattern .*/, "this holds a space or another character that is not allowed"],
  [/^must be an ISO 8601.*/, "enter a whole date, with a year of four digits"],
  [/^(String|Input|List|Value|Dictionary) should/, "this must"],
  [/^(must|may|is) /, "this $1 "],
  [/ (in `url`|after validation.*)/g, ""],
  [/send DELETE \/v1\/people\/\{id\}/, "press Erase"],
  [/see \/v1\/model\/closest-pairs/, "see the closest pairs"],
  [/, POST samples of.*/, "."],
  [/Run `kcnrc models pull`.*/, "An administrator can fetch the better ones with “kcnrc models pull” on the host."],
  [/^(.*), set by hand; false_accept_rate is/, "The threshold of $1 was set by hand, so the budget is"],
  [/Rates under ([\d.e-]*\d)/, (_, rate) => `Budgets stricter than 1 in ${Math.round(1 / rate).toLocaleString("en")}`],
  [/Every attempt gets 503/, "Every attempt fails"],
  [/, and send the whole frame|, or send a larger image/, ""],
  [/`min_face`/g, "smallest face"],
  [/\bvalid_from\b/g, "“Valid from”"],
  [/\ballowed_groups\b/g, "groups"],
  [/`url`/g, "the address"],
  [/`output`/g, "the switch or door"],
  [/`?\bverify_tls\b`?( to)?( `?false`?)?/g, "“Check its certificate” off"],
  [/`/g, ""],
];

export const plain = (text) => sentence(REWORDINGS.reduce((now, [from, to]) => now.replace(from, to), text));

/** For a photo that enrolment passed over. */
export const whyRejected = ({ reason, detail }) =>
  reason === "mismatch"
    ? "This face is unlike the person's other photos. Check the id, or use another photo."
    : (BY_CODE[reason] ?? plain(detail));

export function problemFrom(status, body) {
  const { code, detail = `The service could not do this just now (error ${status}). Try again.` } = body;
  // A detail begins with its field, and may go on to further fields. One complaint at a time is enough.
  const [, field, complaint = detail] =
    detail.match(/^([a-z_]+(?:\.[^:]+)?): (.*?)(?:; [a-z_]+(?:\.\S+)?: .*)?$/s) ?? [];
  // A lock is checked as a whole, and only the complaint names the part.
  const lockPart = field === "unlock" && complaint.match(/`(url|output|token|body)`/)?.[1];
  const photoIndex = detail.match(/^image\b(?:\[(\d+)\])?/);
  return new Problem(BY_CODE[code] ?? plain(complaint), {
    code,
    body,
    field: photoIndex ? "image" : [field, lockPart].filter(Boolean).join("."),
    photoIndex: photoIndex ? Number(photoIndex[1] ?? 0) : undefined,
    mayPass: status >= 500,
  });
}

/** For an input that the browser finds invalid. Half a date counts, or it would be saved as no date. */
export function problemWith({ name, type, validity, min, max }) {
  const limits = [min, max].map((limit) => Number(limit).toLocaleString("en"));
  let words = "Fill this in.";
  if (type.startsWith("date")) {
    words = `Enter a whole date${type === "date" ? "" : " and time"}, with a year of four digits from 1900 on.`;
  } else if (type === "number") {
    words = `Enter a ${validity.stepMismatch ? "whole " : ""}number from ${limits[0]} to ${limits[1]}.`;
  }
  return new Problem(words, { field: name });
}

export function asProblem(error) {
  if (error instanceof Problem) return error;
  reportError(error);
  return new Problem("Something went wrong in the console. Reload the page, and check whether this was done.");
}
