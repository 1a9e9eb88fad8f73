// Pictures from the service, and from the user's files.

import { personPath, withPhotos } from "../core/api.js";
import { jpegFrom } from "../core/files.js";
import { html, useEffect, useMemo, useRef, useState } from "../core/html.js";
import { useReply } from "../core/requests.js";
import { useSession } from "../core/session.js";
import { named } from "../words/format.js";

// Each read of a face or a snapshot is an audit event, so none is read twice, or before it is in view.
const readPictures = new Map();
export const forgetPictures = () => readPictures.clear();

export function BlobImage({ blob, ...attributes }) {
  const url = useMemo(() => URL.createObjectURL(blob), [blob]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return html`<img src=${url} ...${attributes} />`;
}

export function StoredPicture({ path, alt }) {
  const { api } = useSession();
  const frame = useRef();
  const [wasInView, setWasInView] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && setWasInView(true));
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  function read() {
    if (!readPictures.has(path)) {
      const reading = api.blob(path);
      reading.catch(() => readPictures.delete(path));
      readPictures.set(path, reading);
    }
    return readPictures.get(path);
  }

  const { value, problem } = useReply(() => (wasInView ? read() : undefined), [path, wasInView]);
  return html`
    <span class="face" ref=${frame}>
      ${value ? html`<${BlobImage} blob=${value} alt=${alt} />` : problem && "No image"}
    </span>`;
}

export const facePath = (person, face) => `${personPath(person.id)}/faces/${face.id}/image`;

export function Portrait({ person }) {
  const face = person.faces.find((one) => one.usable && !one.learned) ?? person.faces[0];
  if (!face) return html`<span class="face">No face</span>`;
  return html`<${StoredPicture} path=${facePath(person, face)} alt="Face of ${named(person)}" />`;
}

/** Someone's face and name, from their id alone. */
export function PersonById({ id }) {
  const { api } = useSession();
  const { value: person } = useReply((signal) => api.get(personPath(id), {}, signal), [api, id]);
  return html`
    <span class="person">
      ${person ? html`<${Portrait} person=${person} />` : html`<span class="face" />`}
      <span>${person ? named(person) : id}</span>
    </span>`;
}

/** A reply with the `blob` to show for a file, and its `size`. The service converts what the browser cannot. */
export function useViewable(photo) {
  const { api } = useSession();
  return useReply(
    async (signal) => {
      const bitmap = await createImageBitmap(photo).catch(() => null);
      if (bitmap) {
        const size = [bitmap.width, bitmap.height];
        bitmap.close();
        return { blob: photo, size };
      }
      const { jpeg_base64, size } = await api.post("thumbnail", withPhotos([photo]), {}, signal);
      return { blob: jpegFrom(jpeg_base64), size };
    },
    [photo],
  );
}
