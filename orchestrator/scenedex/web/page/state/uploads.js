// Uploaded queries. The browser keeps the last few, so that Back and a reload find them.

import { go } from "./router.js";
import { report } from "./store.js";

const KEPT = 10;
const inMemory = new Map(); // For a browser that stores nothing.

const settled = (request) => new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

async function files() {
  const opening = Object.assign(indexedDB.open("scenedex"), { onupgradeneeded: () => opening.result.createObjectStore("uploads") });
  return (await settled(opening)).transaction("uploads", "readwrite").objectStore("uploads");
}

export async function searchFor(given) {
  if (!given) return;
  const data = await given.arrayBuffer().catch(() => null);
  if (!data?.byteLength) return report(new Error(`${given.name} is a folder, or is empty. Choose one image.`));
  const [upload, file] = [String(Date.now()), new File([data], given.name)];
  inMemory.clear();
  inMemory.set(upload, file);
  await keep(upload, file).catch(() => {});
  go("search", { upload });
}

async function keep(name, file) {
  const store = await files();
  store.put(file, name);
  for (const old of (await settled(store.getAllKeys())).slice(0, -KEPT)) store.delete(old);
}

export const uploaded = async (name) => inMemory.get(name) ?? files().then((store) => settled(store.get(name))).catch(() => undefined);
export const forgetUploads = () => files().then((store) => settled(store.clear())).catch(() => {});
