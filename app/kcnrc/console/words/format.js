// Times, numbers and names as they are shown. Times are the browser's local ones.

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const when = (moment) => new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
export const odds = (rate) => `1 in ${Math.round(1 / rate).toLocaleString("en")}`;
export const named = ({ id, name }) => (name && name !== id ? `${name} (${id})` : id);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/(?<![.?…])$/, ".");

export function briefly(moment) {
  const date = new Date(moment);
  const day = date.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

export function toLocalInput(moment) {
  if (!moment) return "";
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export const fromLocalInput = (text) => (text ? new Date(text).toISOString() : null);

export const commaList = (text) =>
  text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

/** An id that the API takes for a door, a schedule or a gallery. */
export const slugOf = (name) =>
  (
    name
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  )
    .join("-")
    .slice(0, 64);
