export const jpegFrom = (base64) =>
  new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], { type: "image/jpeg" });

/** Returns the file's name, which is made of those parts. */
export function download(blob, nameParts, extension) {
  const stem = nameParts.filter(Boolean).join("-");
  const link = document.createElement("a");
  link.download = `${stem.replace(/[^\p{L}\p{M}\p{N}_-]+/gu, "_").slice(0, 120)}.${extension}`;
  link.href = URL.createObjectURL(blob);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
  return link.download;
}
