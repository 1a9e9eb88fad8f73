// An event, in words.

import { count, named, odds, when } from "./format.js";
import { plain } from "./problems.js";
import { fieldInWords, hoursInWords, LOCKS, MODES, reasonInWords, spelledOut } from "./terms.js";

export const EVENT_TITLES = {
  identify: "Face checked",
  verify: "Badge and face checked",
  compare: "Two photos compared",
  "person.enrolled": "Person enrolled",
  "person.updated": "Person changed",
  "person.erased": "Person erased",
  "person.exported": "Person exported",
  "person.shut_out": "Person no longer admitted",
  "person.duplicate_suspected": "Person may be enrolled twice",
  "face.erased": "Face removed",
  "face.flagged": "Face found unusable",
  "face.learned": "Face learned",
  "face.read": "Face viewed",
  "snapshot.read": "Snapshot viewed",
  "door.created": "Door added",
  "door.updated": "Door changed",
  "door.deleted": "Door deleted",
  "door.unlocked": "Door unlocked",
  "door.unlock_failed": "Unlock failed",
  "door.liveness_reset": "Liveness reset",
  "camera.dropped": "Camera lost",
  "camera.returned": "Camera back",
  "lockdown.started": "Lockdown started",
  "lockdown.lifted": "Lockdown lifted",
  "schedule.created": "Schedule added",
  "schedule.updated": "Schedule changed",
  "schedule.deleted": "Schedule deleted",
  "key.created": "Key created",
  "key.revoked": "Key revoked",
  "key.limited": "Door paused after failures",
  "gallery.created": "Gallery created",
  "gallery.updated": "Gallery changed",
  "gallery.switched": "Gallery's features switched",
  "gallery.deleted": "Gallery deleted",
  "model.reloaded": "Model reloaded",
  "strangers.added": "Strangers' samples added",
  "strangers.erased": "Strangers' samples erased",
  "webhook.created": "Webhook created",
  "webhook.deleted": "Webhook deleted",
  "secret.rotated": "Secret rotated",
  "backup.restored": "Backup restored",
};

const CAUSES = {
  lockdown: "With all other doors",
  no_consent: "They do not consent",
  access_ended: "Their access ended long enough ago",
  named_groups: "A door with schedules must name its groups",
};

export const titleOf = (event) => EVENT_TITLES[event.type] ?? spelledOut(event.type);

export function personOf({ person_id: id, person_name: name, person_ref }) {
  if (id) return named({ id, name });
  return person_ref ? "Someone since erased" : "";
}

/** Who stood at the door. A refused badge names its holder, who may not have been there. */
export function visitorOf(event) {
  if (event.other_person_id) return named({ id: event.other_person_id, name: event.other_person_name });
  const isOnlyClaimed =
    event.type === "verify" && event.detail?.face !== "claimed_person" && event.decision !== "match";
  return isOnlyClaimed && event.person_ref ? `Badge of ${personOf(event)}` : personOf(event);
}

export function reasonOf(event) {
  if (event.reason === "below_threshold" && event.other_person_id) return "Not their own badge";
  return event.reason && reasonInWords(event.reason);
}

/** Short lines. `keyNames` is by id, for those who may know them. */
export function detailsOf(event, keyNames = {}) {
  const detail = event.detail ?? {};
  const faces = Array.isArray(detail.faces) ? detail.faces.length : detail.faces;
  const isNew = event.type.endsWith(".created") || event.type === "person.enrolled";
  return [
    reasonOf(event),
    event.other_person_id && `The face was that of ${visitorOf(event)}`,
    detail.face === "not_recognised" && "The face was not the badge holder's",
    detail.trial && "A trial, which opened nothing",
    event.decision && !event.door && "A look-up, at no door",
    detail.test && "A test",
    event.decision === "match" && detail.liveness === "spoof" && "The face did not seem live",
    event.score != null && `Score ${event.score.toFixed(2)}, threshold ${event.threshold?.toFixed(2) ?? "none"}`,
    detail.doors && `At ${detail.doors.join(", ")}`,
    detail.schedule && `Schedule ${detail.schedule}`,
    detail.key_id && `${named({ id: detail.key_id, name: keyNames[detail.key_id] })}, with the role ${detail.role}`,
    event.type.startsWith("gallery.") && `Gallery ${event.gallery}`,
    faces > 0 && count(faces, "face"),
    detail.samples > 0 && count(detail.samples, "sample"),
    detail.allow_lookalike && "Stored although it matches someone else",
    detail.allow_mismatch && "Stored although it is unlike their other photos",
    ...Object.entries(detail.changes ?? {}).map(([name, change]) => changeInWords(name, change, isNew)),
    ...(event.type === "door.created" ? settingsInWords(detail) : []),
    detail.error && plain(detail.error),
    detail.cause && (CAUSES[detail.cause] ?? plain(detail.cause)),
  ].filter(Boolean);
}

const settingsInWords = ({ id, name, ...settings }) =>
  Object.entries(settings)
    .filter(([field, value]) => value !== 0 && valueInWords(field, value) !== "none")
    .map(([field, value]) => `${fieldInWords(field)}: ${valueInWords(field, value)}`);

function changeInWords(name, { from, to }, isNew) {
  if (name === "active") return to ? "Reactivated" : "Suspended";
  const [before, after] = [from, to].map((value) => valueInWords(name, value));
  if (isNew && before === "none") return `${fieldInWords(name)}: ${after}`;
  return `${fieldInWords(name)} changed from ${before} to ${after}`;
}

const VALUES = {
  valid_from: when,
  valid_until: when,
  retain_until: when,
  false_accept_rate: odds,
  weekly: hoursInWords,
  mode: (mode) => MODES[mode].toLowerCase(),
  rotation: (degrees) => `${degrees}°`,
  zone: (shares) => shares.map((share) => `${Math.round(100 * share)}%`).join(", "),
  min_face: (share) => `${Math.round(100 * share)}%`,
  camera: ({ url }) => url,
  unlock: ({ type, url }) => [LOCKS[type], url].filter(Boolean).join(" at "),
};

export function valueInWords(name, value) {
  if (value === null || value === undefined) return name === "allowed_groups" ? "everyone" : "none";
  if (Object.hasOwn(VALUES, name)) return VALUES[name](value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object") return String(value);
  const label = (key) => (Array.isArray(value) ? "" : `${key}: `);
  const items = Object.entries(value).map(([key, item]) => label(key) + valueInWords("", item));
  return items.join(", ") || "none";
}
