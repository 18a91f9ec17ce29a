// Review groups of duplicates side by side.

import { address, call, follow, go } from "./client.js";
import { button, count, empty, fill, h, noImages, notify, number, picture, problem } from "./dom.js";

const PAGE = 30;
const HEADINGS = { identical: "Identical files", copy: "Copies of one picture", edited: "Edits of one picture", similar: "Similar shots" };
const REDUNDANT = ["identical", "copy"];

export async function duplicates({ main, values, status, signal }) {
  if (!status.images) return fill(main, noImages());
  const look = async () => go("duplicates", { job: (await call("POST", "duplicates")).id });
  const id = values.get("job") ?? (await call("GET", "jobs", { signal })).find((job) => job.kind === "duplicates")?.id;
  const summary = h("h1", { class: "grow" }, "Duplicates");
  const body = h("div", {}, !id && empty("Find identical files, copies that were resized or converted, and edits."));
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
  const [keeper] = group.images;
  let images = await present(group.images.slice(0, 100), signal);
  // Each kind is a relation to the keeper, so only its copies are swept, and only while it is there.
  const isKept = (image) => image === keeper || image.decision === "keep";
  const copies = () => images.filter((image) => REDUNDANT.includes(image.kind) && !isKept(image));

  async function removeCopies() {
    images = await present(images, signal);
    if (!images.includes(keeper)) throw new Error("The image to keep has left the collection. Look again.");
    const going = copies();
    const { changed } = await call("POST", "remove", { json: { ids: going.map((image) => image.id) } });
    notify(`${count(changed, "image")} removed from the collection. No file was deleted.`);
    images = images.filter((image) => !going.includes(image));
    if (images.length > 1) show();
    else section.remove();
  }

  async function keep(image) {
    await call("POST", "decisions", { json: { keep: [image.id] } });
    image.decision = "keep";
    notify(image === keeper ? "It will be kept." : "It will be kept. Look again to compare the others with it.");
    show().querySelectorAll(".card button")[images.indexOf(image)].focus();
  }

  function show() {
    const card = (image) => h("figure", { class: isKept(image) ? "card keep" : "card" },
      h("a", { href: address("search", { id: image.id }) }, picture(image)),
      h("figcaption", {},
        h("b", {}, `${image.kind ?? group.kind}: ${image.width}×${image.height}, ${number(Math.ceil(image.size / 1000))} kB`),
        h("small", {}, image.path),
        image.reason && h("small", {}, image.reason),
        h("div", { class: "row" }, button(image.decision === "keep" ? "Keeping" : "Keep this", () => keep(image),
          { "aria-pressed": String(image.decision === "keep") }))));
    const all = copies().length === images.length - 1;
    return fill(section,
      h("h2", {}, HEADINGS[group.kind]),
      h("div", { class: "grid" }, images.map(card)),
      copies().length > 0 && button(`Remove ${all ? "the others" : "only the copies"} from the collection`, removeCopies));
  }

  return images.length > 1 && show();
}
