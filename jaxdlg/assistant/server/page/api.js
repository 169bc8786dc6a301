// The server, and photos made ready for it.
const PHOTO_SIDE = 1024;

export async function call(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The shop cannot be reached. Try again in a moment.");
  }
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  const error = new Error(body.detail ?? `The shop answered with error ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export function turn(id, text, photo) {
  if (!photo) {
    const headers = { "Content-Type": "application/json" };
    return call(`conversations/${id}/turns`, { method: "POST", headers, body: JSON.stringify({ text }) });
  }
  const body = new FormData();
  body.append("text", text);
  body.append("photo", photo, "photo.jpg");
  return call(`conversations/${id}/photos`, { method: "POST", body });
}

/** A small upright JPEG, without the metadata that says where the photo was taken. */
export async function shrink(file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(1, PHOTO_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}
