// Calls the service. Every failure leaves here as a Problem, in the console's words.

import { Problem, problemFrom, UNREACHABLE, UNSURE } from "../words/problems.js";

const MOST_UPLOAD_BYTES = 63 * 2 ** 20;

export const personPath = (id) => `people/${encodeURIComponent(id)}`;

/** Bound to one gallery, so that work in several steps ends in the gallery where it began. */
export function client(key, gallery, onKeyRefused) {
  // A header holds bytes, and the service reads them as UTF-8.
  const keyBytes = String.fromCharCode(...new TextEncoder().encode(key));

  async function send(method, path, { body, query, signal, headers } = {}) {
    const parameters = Object.entries({ gallery, ...query }).filter(([, value]) => (value ?? "") !== "");
    const response = await fetch(`v1/${path}?${new URLSearchParams(parameters)}`, {
      method,
      signal,
      headers: { "X-API-Key": keyBytes, ...headers },
      body: body instanceof FormData ? body : JSON.stringify(body),
    }).catch(() => lost(method));
    if (response.ok) return response;
    const problem = problemFrom(response.status, await response.json().catch(() => ({})));
    if (response.status === 401 || problem.code === "too_many_failures") onKeyRefused?.();
    throw problem;
  }

  const json = async (method, path, options) => (await send(method, path, options)).json().catch(() => lost(method));
  return {
    send,
    get: (path, query, signal) => json("GET", path, { query, signal }),
    list: async (path, query, signal) => (await json("GET", path, { query, signal })).items,
    blob: async (path, query) => (await send("GET", path, { query })).blob().catch(() => lost("GET")),
    post: (path, body, query, signal) => json("POST", path, { body, query, signal }),
    patch: (path, body) => json("PATCH", path, { body }),
    delete: (path) => json("DELETE", path),
  };
}

function lost(method) {
  throw new Problem(method === "GET" ? UNREACHABLE : UNSURE, { mayPass: true });
}

export function withPhotos(photos, fields = {}) {
  // The service hangs up on a larger body, which a browser reports only as a lost connection.
  if (photos.reduce((sum, photo) => sum + photo.size, 0) > MOST_UPLOAD_BYTES) {
    throw new Problem("That is too much to send at once. Use fewer or smaller photos.", { field: "image" });
  }
  const form = new FormData();
  for (const photo of photos) form.append("image", photo);
  for (const [name, value] of Object.entries(fields)) {
    if (value) form.append(name, Array.isArray(value) ? JSON.stringify(value) : value);
  }
  return form;
}
