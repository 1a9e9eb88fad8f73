// Calls the service. The key lives in this tab alone, and goes when the tab closes.

export const session = { key: sessionStorage.getItem("key"), gallery: sessionStorage.getItem("gallery"), me: null };

export function remember(name, value) {
  session[name] = value;
  if (value) sessionStorage.setItem(name, value);
  else sessionStorage.removeItem(name);
}

export async function send(method, path, { body, query, signal, headers } = {}) {
  const parameters = Object.entries({ gallery: session.gallery, ...query }).filter(([, value]) => value);
  const request = new Request(`v1/${path}?${new URLSearchParams(parameters)}`, {
    method,
    signal,
    headers: { "X-API-Key": session.key, ...headers },
    body: body instanceof FormData ? body : JSON.stringify(body),
  });
  const response = await fetch(request).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service cannot be reached. Check that it is running.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  if (response.status === 401 && session.me) dispatchEvent(new CustomEvent("signedout", { detail: problem.detail }));
  throw Object.assign(new Error(problem.detail), { problem });
}

export const call = async (...parts) => (await send(...parts)).json();
export const isAdmin = () => session.me.role === "admin";

export function withImages(images, fields = {}) {
  const form = new FormData();
  for (const image of images) form.append("image", image);
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}

export async function download(path, name, query) {
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(await (await send("GET", path, { query })).blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
