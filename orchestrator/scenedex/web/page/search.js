// Search by an upload, an image of the collection or words, and refine the results.

import { address, call, go } from "./client.js";
import { button, choice, count, empty, fileName, fill, h, noImages, percent, picture, problem, thumbnail } from "./dom.js";

const METHODS = [["descriptor", "Overall look"], ["corners", "Corners"], ["corner-pairs", "Corner pairs"], ["copies", "Copies and sources"]];
const SHOWN = 42;
const uploads = new Map(); // Kept while the page is open, so that Back returns to one.

export function searchFor(file) {
  if (!file) return;
  const upload = String(Date.now());
  uploads.set(upload, { file, url: URL.createObjectURL(file) });
  go("search", { upload });
}

export async function search({ main, values, status, signal }) {
  if (!status.images) return fill(main, noImages());
  const state = { ...Object.fromEntries(values), liked: values.getAll("liked"), disliked: values.getAll("disliked") };
  const upload = uploads.get(state.upload);
  if (!(upload || state.id || state.text)) return start(main, status, state, signal);

  const { upload: _, ...query } = { k: SHOWN, ...state };
  const subject = { query: { id: state.id }, file: upload?.file, signal };
  const source = upload?.url ?? (state.id && thumbnail(state.id));
  const [found, scene, image] = await Promise.all([
    call("POST", "search", { ...subject, query }).catch((error) => error),
    status.model?.classes && source && call("POST", "classify", { ...subject, query: { id: state.id, top: 3 } }).catch(() => null),
    state.id && call("GET", `images/${encodeURIComponent(state.id)}`, { signal }).catch(() => null),
  ]);
  signal.throwIfAborted();

  const change = (changes) => go("search", { ...state, ...changes });
  const method = state.method ?? "descriptor";
  const marks = state.liked.length + state.disliked.length;
  const labels = [["", "Any label"], ...Object.keys(status.labels).map((label) => [label, label])];
  const guesses = scene?.top?.map((guess) => `${guess.label} ${percent(guess.confidence)}`);

  function card(match) {
    const mark = (text, list) => {
      const on = state[list].includes(match.id);
      const marked = on ? state[list].filter((id) => id !== match.id) : [...state[list], match.id];
      const attributes = { "aria-pressed": String(on), "data-focus": `${list} ${match.id}`, title: `${text} like this` };
      return button(text, () => change({ liked: state.liked.filter((id) => id !== match.id), [list]: marked }), attributes);
    };
    const score = method === "corner-pairs" ? match.score : match.score.toFixed(3);
    return h("figure", { class: "card" },
      h("a", { href: address("search", { id: match.id, method: state.method, label: state.label }) }, picture(match)),
      h("figcaption", {}, h("b", {}, `${score} ${match.label ?? ""}`), fileName(match.path),
        h("div", { class: "row" }, method === "descriptor"
          ? [mark("More", "liked"), mark("Less", "disliked")]
          : match.kind ? h("small", { class: "wrap" }, `${match.kind}: ${match.reason}`)
          : button("Matched corners", () => showCorners(main, subject, source, match)))));
  }

  fill(main,
    h("section", { class: "panel query" },
      source && h("img", { src: source, alt: "The query", onerror: (event) => event.target.remove() }),
      h("div", { class: "grow" },
        h("h1", {}, state.text ? `“${state.text}”` : (upload?.file.name ?? image?.path.split("/").pop() ?? "Search")),
        image && h("p", { class: "soft" }, image.path),
        guesses && h("p", { id: "scene" }, scene.unknown ? [h("b", {}, "Unknown scene"), ". Nearest: ", guesses[0]] : ["Predicted scene: ", h("b", {}, guesses[0])],
          h("span", { class: "soft" }, ` · ${guesses.slice(1).join(" · ")}${scene.stale ? " · The model is older than the labels" : ""}`)),
        h("div", { class: "row" },
          source && choice("Method", METHODS, method, (chosen) => change({ method: chosen, liked: [], disliked: [] })),
          labels.length > 1 && choice("Label", labels, state.label ?? "", (label) => change({ label: label || null })),
          marks > 0 && button(`Clear ${count(marks, "mark")}`, () => change({ liked: [], disliked: [] })),
          pickers(status, state)))),
    found instanceof Error ? problem(found) : [
      found.results.length ? h("div", { class: "grid", id: "results" }, found.results.map(card)) : empty("Nothing matches."),
      found.results.length >= query.k && button("Show more", () => change({ k: 2 * query.k }), { "data-focus": "more" }),
    ]);
}

function pickers(status, state) {
  const file = h("input", { type: "file", accept: "image/*,.heic", hidden: true, onchange: () => searchFor(file.files[0]) });
  const words = h("input", { type: "search", placeholder: "or describe it", "aria-label": "Words", required: true, value: state.text });
  return [
    file,
    button("Choose an image", () => file.click(), { class: "primary" }),
    status.words && h("form", { onsubmit: () => go("search", { text: words.value }) }, words),
  ];
}

async function start(main, status, state, signal) {
  const pages = await Promise.all([0, 1, 2, 3, 4, 5, 6].map((part) => {
    const [offset, next] = [part, part + 1].map((edge) => Math.floor((edge * status.images) / 7));
    return call("GET", "images", { query: { offset, limit: Math.min(3, next - offset) }, signal });
  }));
  fill(main,
    h("section", { class: "panel drop" },
      h("h1", {}, `Search ${count(status.images, "image")} by example`),
      h("p", { class: "soft" }, state.upload ? "An upload is not part of an address. Choose the image again." : "Drop or paste an image anywhere on this page."),
      h("div", { class: "row" }, pickers(status, state))),
    h("h2", {}, "Or start from one of these"),
    h("div", { class: "grid" }, pages.flatMap((page) => page.images).map((image) =>
      h("figure", { class: "card" }, h("a", { href: address("search", { id: image.id }) }, picture(image))))));
}

async function showCorners(main, subject, source, match) {
  const corners = await call("POST", "corners", { ...subject, query: { ...subject.query, match: match.id } });
  const partnered = (points) => `${points.filter((point) => point[2]).length} of ${points.length}`;
  const dialog = h("dialog", { onclose: () => dialog.remove() },
    h("h2", {}, "Matched corners"),
    h("p", {}, `${partnered(corners.query)} in the query and ${partnered(corners.image)} in the match have a partner (green dots).`),
    h("div", { class: "row" }, marked(source, corners.query), marked(thumbnail(match.id), corners.image)),
    button("Close", () => dialog.close()));
  main.append(dialog);
  dialog.showModal();
}

function marked(source, points) {
  const canvas = h("canvas", { width: 756, height: 504 });
  const pen = canvas.getContext("2d");
  pen.lineWidth = 2;
  for (const [x, y, partnered] of points) {
    pen.fillStyle = partnered ? "#2be06b" : "#ff3b30";
    pen.beginPath();
    if (partnered) pen.arc(x, y, 6, 0, 2 * Math.PI);
    else pen.rect(x - 4, y - 4, 8, 8);
    pen.fill();
    pen.stroke();
  }
  return h("div", { class: "marked" }, h("img", { src: source, alt: "" }), canvas);
}
