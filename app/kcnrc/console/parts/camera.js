// Gets photos from the webcam, a file dialog or a drop.

import { html, useLayoutEffect, useRef, useState } from "../core/html.js";
import { useAction } from "../core/requests.js";
import { useTied } from "../core/state.js";
import { Problem } from "../words/problems.js";
import { Button, FieldError } from "./controls.js";
import { Empty } from "./layout.js";

const CAMERA_FAULTS = {
  NotAllowedError: "The browser may not use the camera. Allow it in the address bar, or choose a photo.",
  NotFoundError: "This device has no camera. Choose a photo instead.",
};

/** A `still` covers the live picture until `onResume`, so that nobody new appears beside its result. */
export function PhotoSource({ captureLabel, onPhotos, still, onResume, error, children }) {
  const camera = useCamera();
  const chooser = useRef();
  const [isOver, setOver] = useState(false);

  function take(files) {
    setOver(false);
    camera.clear();
    if (files.length) onPhotos([...files]);
  }

  function choose({ target }) {
    take(target.files);
    target.value = ""; // Or the same file could not be chosen again.
  }

  function start() {
    onResume?.();
    camera.start();
  }

  // One button in three roles, so that it keeps the focus.
  let [label, press] = [captureLabel, () => camera.capture(take)];
  if (!camera.isOn) [label, press] = ["Use camera", start];
  else if (still) [label, press] = ["Back to camera", onResume];

  return html`
    <section class="card" aria-label="Photo">
      <div class="stage ${isOver ? "over" : ""}" onDragOver=${() => setOver(true)} onDragLeave=${() => setOver(false)}
        onDrop=${(event) => take(event.dataTransfer.files)}>
        <video ref=${camera.video} muted playsinline aria-label="Camera" hidden=${!camera.isOn || Boolean(still)} />
        ${still || (!camera.isOn && html`<${Empty}>Drop a photo here, choose one, or use the camera.<//>`)}
      </div>
      <div class="row">
        <${Button} kind=${camera.isOn ? "primary" : ""} busy=${camera.busy} onClick=${press}>${label}<//>
        <${Button} onClick=${() => chooser.current.click()}>Choose photos<//>
        ${camera.isOn && html`<${Button} kind="link" onClick=${camera.stop}>Stop camera<//>`}
        <input ref=${chooser} type="file" accept="image/*,.heic,.heif,.pgm" multiple hidden onChange=${choose} />
      </div>
      <${FieldError} error=${camera.problem?.message ?? error} />
      ${children}
    </section>`;
}

function useCamera() {
  const video = useRef();
  const [stream, setStream, isShown] = useTied(null, []);
  const action = useAction("Camera");
  useLayoutEffect(() => () => release(stream), [stream]);

  async function start() {
    if (!navigator.mediaDevices) throw new Problem("Browsers allow the camera only on localhost or over HTTPS.");
    const opened = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } }).catch(({ name }) => {
      throw new Problem(CAMERA_FAULTS[name] ?? "The camera cannot be started. Close other programs that use it.");
    });
    if (!isShown()) return release(opened);
    opened.getVideoTracks()[0].addEventListener("ended", () => action.run(ended));
    video.current.srcObject = opened;
    await video.current.play().catch(() => {}); // Leaving the screen interrupts it.
    if (isShown()) setStream(opened);
    else release(opened);
  }

  function ended() {
    setStream(null);
    throw new Problem("The camera has stopped. Check that it is plugged in, then press “Use camera”.");
  }

  async function capture() {
    // The last frame of a stream that has ended shows whoever was there then.
    if (!stream.active || !video.current.videoWidth) ended();
    const canvas = new OffscreenCanvas(video.current.videoWidth, video.current.videoHeight);
    canvas.getContext("2d").drawImage(video.current, 0, 0);
    return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  }

  return {
    ...action,
    video,
    isOn: Boolean(stream),
    start: () => action.run(start),
    stop: () => setStream(null),
    capture: (take) => action.run(async () => take([await capture()])),
  };
}

function release(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}
