// The API's fixed values, as they are shown.

export const DECISIONS = {
  match: "Match",
  unknown: "Unknown",
  ambiguous: "Ambiguous",
  denied: "Denied",
  not_live: "Not live",
  low_quality: "Low quality",
  no_face: "No face",
};

export const toneOf = (decision) =>
  ({ match: "good", unknown: "bad", denied: "bad", not_live: "bad" })[decision] ?? "warn";

const REASONS = {
  below_threshold: "Not recognised",
  empty_gallery: "Nobody is enrolled",
  no_threshold: "Too few people are enrolled to set a threshold",
  too_close: "Two people are too close to call",
  frames_disagree: "The frames show different people",
  spoof: "Seems to be a picture of a face",
  unrecognisable: "The face cannot be made out",
  no_colour: "The picture has no colour",
  face_at_edge: "Face at the picture's edge",
  not_yet_valid: "Access has not begun",
  expired: "Access has ended",
  not_in_group: "Not in a group that this door admits",
  outside_schedule: "Outside their hours",
  lockdown: "The door is in lockdown",
  no_usable_face: "No face that can be matched",
};

/** For values that read well enough as they are, and for those of a newer service. */
export const spelledOut = (name) => name.charAt(0).toUpperCase() + name.slice(1).replace(/[_.]/g, " ");
export const reasonInWords = (reason) => REASONS[reason] ?? spelledOut(reason);

export const MODES = { normal: "Normal", observe: "Observe only", lockdown: "Lockdown" };
export const ROLES = { door: "Door", enroller: "Enroller", auditor: "Auditor", admin: "Admin" };
export const WEEKDAYS = {
  mon: "Monday",
  tue: "Tuesday",
  wed: "Wednesday",
  thu: "Thursday",
  fri: "Friday",
  sat: "Saturday",
  sun: "Sunday",
};
export const LOCKS = {
  shelly: "Shelly",
  "2n": "2N",
  axis: "Axis",
  unifi: "UniFi Access",
  hikvision: "Hikvision",
  http: "Any HTTP call",
  mqtt: "MQTT",
};
export const ROTATIONS = { 0: "Not at all", 90: "90° clockwise", 180: "180°", 270: "90° anticlockwise" };

const FIELDS = {
  active: "Access",
  retain_until: "Erase on",
  source: "Roster",
  listed: "On the roster",
  allowed_groups: "Admitted groups",
  schedules: "Hours",
  weekly: "Hours",
  timezone: "Time zone",
  unlock: "Lock",
  min_face: "Smallest face",
  snapshot_days: "Days that snapshots are kept",
  false_accept_rate: "Budget",
  threshold: "Hand-set threshold",
  learn: "Learning from matches",
  erase_leavers_after_days: "Days to keep leavers' faces",
};

export const fieldInWords = (name) => FIELDS[name] ?? spelledOut(name.replace(/^metadata\./, ""));

export const hoursInWords = (weekly) =>
  Object.keys(WEEKDAYS)
    .filter((day) => weekly[day]?.length)
    .map((day) => `${spelledOut(day)} ${weekly[day].join(", ")}`)
    .join(" · ") || "Never open";
