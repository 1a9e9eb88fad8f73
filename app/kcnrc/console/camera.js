// Gets photos from the webcam, a file dialog or a drop.

import { button, empty, fill, h, picture, reporting } from "./dom.js";

export function photoSource({ signal, status, captureLabel, onPhotos }) {
  const video = h("video", { autoplay: true, playsinline: true, "aria-label": "Camera" });
  const stage = h("div.stage", {
    ondragover: () => stage.classList.add("over"),
    ondragleave: () => stage.classList.remove("over"),
    ondrop: (event) => { stage.classList.remove("over"); useFiles([...event.dataTransfer.files]); },
  }, empty("Drop a photo here, choose one, or use the camera."));
  const chooser = h("input", {
    type: "file", accept: "image/*,.heic,.pgm", multiple: true, hidden: true,
    onchange: () => { useFiles([...chooser.files]); chooser.value = ""; },
  });
  const start = button("Use camera", status, startCamera), capture = button(captureLabel, status, takePhoto, ".primary");
  capture.hidden = true;
  signal.addEventListener("abort", stopCamera);

  async function startCamera() {
    if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on localhost or over HTTPS.");
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } }).catch((error) => {
      throw new Error(`The camera cannot be used (${error.message}). Allow it in the browser, or choose a photo.`);
    });
    if (signal.aborted) return stopCamera();
    fill(stage, video);
    await video.play();
    [start.hidden, capture.hidden] = [true, false];
    capture.focus();
  }

  function stopCamera() {
    video.srcObject?.getTracks().forEach((track) => track.stop());
    [start.hidden, capture.hidden] = [false, true];
  }

  async function takePhoto() {
    const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    await onPhotos([await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92))]);
  }

  function useFiles(files) {
    if (!files.length) return;
    stopCamera();
    const preview = picture(files[0], "The chosen photo");
    preview.addEventListener("error", () => preview.replaceWith(empty("The browser cannot show this file; the service may still read it.")));
    fill(stage, preview);
    reporting(status, () => onPhotos(files));
  }

  async function outline(box, kind) {
    stage.querySelector("svg")?.remove();
    const shown = stage.querySelector("img, video");
    await shown?.decode?.().catch(() => {});
    const size = [shown?.naturalWidth ?? shown?.videoWidth, shown?.naturalHeight ?? shown?.videoHeight];
    if (!box || !size[0]) return;
    const [x, y, width, height] = box;
    stage.append(h(`svg.${kind}`, { viewBox: `0 0 ${size.join(" ")}`, "aria-hidden": "true" }, h("rect", { x, y, width, height })));
  }

  const controls = h("div.row", {}, capture, start, button("Choose photos", status, () => chooser.click()), chooser);
  return { element: h("section.card", {}, stage, controls), outline };
}
