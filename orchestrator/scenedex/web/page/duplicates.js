// Review groups of duplicates side by side.

import { address, call, follow, go } from "./client.js";
import { button, count, empty, fill, h, noImages, notify, number, picture, problem } from "./dom.js";

const PAGE = 30;

export async function duplicates({ main, values, status, signal }) {
  if (!status.images) return fill(main, noImages());
  const look = async () => go("duplicates", { job: (await call("POST", "duplicates")).id });
  const id = values.get("job") ?? (await call("GET", "jobs", { signal })).find((job) => job.kind === "duplicates")?.id;
  const summary = h("h1", { class: "grow" }, "Duplicates");
  const body = h("div", {}, !id && empty("Find identical files, and copies that were resized, cropped or watermarked."));
  fill(main, h("div", { class: "row" }, summary, button(id ? "Look again" : "Find duplicates", look, { class: "primary" })), body);
  if (!id) return;
  try {
    const groups = await follow({ id }, (text) => fill(body, empty(text)), signal);
    const offset = Number(values.get("offset"));
    fill(summary, `${count(groups.length, "group")} of duplicates`);
    fill(body,
      !groups.length && empty("No picture is there twice."),
      await Promise.all(groups.slice(offset, offset + PAGE).map((group) => review(group, signal))),
      offset + PAGE < groups.length && button("Next groups", () => go("duplicates", { job: id, offset: offset + PAGE })));
  } catch (error) {
    fill(body, problem(error));
  }
}

// A result may be old, so only the images that are still there are offered.
async function present(images, signal) {
  const found = await Promise.all(images.map((image) => call("GET", `images/${image.id}`, { signal }).catch((error) => {
    if (error.status !== 404) throw error;
  })));
  return images.filter((image, at) => found[at]?.size === image.size);
}

async function review(group, signal) {
  const section = h("section", { class: "panel group" });
  let images = await present(group.images.slice(0, 100), signal);

  async function removeOthers(keeper) {
    images = await present(images, signal);
    if (!images.includes(keeper)) throw new Error("The image to keep has left the collection. Look again.");
    const { changed } = await call("POST", "remove", { json: { ids: images.filter((image) => image !== keeper).map((image) => image.id) } });
    notify(`${count(changed, "image")} removed from the collection. No file was deleted.`);
    section.remove();
  }

  function show(keeper) {
    const card = (image) => h("figure", { class: image === keeper ? "card keep" : "card" },
      h("a", { href: address("search", { id: image.id }) }, picture(image)),
      h("figcaption", {},
        h("b", {}, `${image.width}×${image.height}, ${number(Math.ceil(image.size / 1000))} kB`),
        h("small", {}, image.path),
        h("div", { class: "row" }, button(image === keeper ? "Keeping" : "Keep this", () => {
          show(image);
          section.querySelector(".keep button").focus();
        }, { "aria-pressed": String(image === keeper) }))));
    return fill(section,
      h("h2", {}, group.kind === "identical" ? "Identical files" : "Copies of one picture"),
      h("div", { class: "grid" }, images.map(card)),
      button("Remove the others from the collection", () => removeOthers(keeper)));
  }

  return images.length > 1 && show(images[0]);
}
