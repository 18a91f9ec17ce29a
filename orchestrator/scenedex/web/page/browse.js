// Browse by label, label many images at once, and refit.

import { call, follow, go } from "./client.js";
import { button, choice, count, empty, fileName, fill, h, noImages, notify, number, percent, picture, problem } from "./dom.js";
import { selectable } from "./selection.js";

const PAGE = 56;
const SHORTCUTS = 9;
let lastFit = "";

export async function browse({ main, values, status, signal }) {
  if (!status.images) return fill(main, noImages());
  const state = Object.fromEntries(values);
  const body = h("div", {}, empty("Loading…"));
  fill(main, filters(state, status, signal), body);
  try {
    const page = await load(state, status, (text) => fill(body, empty(text)), signal);
    if (!page.images.length) return fill(body, empty("No image fits this view."));
    const { tools, selection } = labeller(page.images, Object.keys(status.labels));
    fill(body, tools, selection.grid, pager(state, page));
    selection.current().focus({ preventScroll: true });
  } catch (error) {
    fill(body, problem(error));
  }
}

async function load(state, status, show, signal) {
  const offset = Number(state.offset ?? 0);
  const paged = (images) => ({ total: images.length, images: images.slice(offset, offset + PAGE) });
  const guessed = (found) => paged(found.map(({ label, ...image }) => ({ ...image, suggested: image.unknown ? undefined : label })));
  if (state.show === "suspects") return paged(await call("GET", "labels/suspects", { query: { limit: 600 }, signal }));
  if (state.names) {
    const name = state.names.split(",").map((each) => each.trim()).filter(Boolean);
    return guessed((await call("GET", "labels/suggestions", { query: { name }, signal })).map(({ confidence, ...rest }) => rest));
  }
  if (state.show === "unlabelled" && status.model?.classes && !state.containing) {
    return guessed(await follow(await call("POST", "predict", { signal }), show, signal));
  }
  const label = state.show === "unlabelled" ? "" : state.label;
  return call("GET", "images", { query: { label, containing: state.containing, offset, limit: PAGE }, signal });
}

function filters(state, status, signal) {
  const labels = Object.entries(status.labels);
  const unlabelled = status.images - labels.reduce((sum, [, images]) => sum + images, 0);
  const trained = status.model?.classes;
  const views = [
    ["show:", `All (${number(status.images)})`],
    ["show:unlabelled", `Unlabelled (${number(unlabelled)})${trained ? ", least certain first" : ""}`],
    ...(trained ? [["show:suspects", "Labels that may be wrong"]] : []),
    ...labels.map(([label, images]) => [`label:${label}`, `${label} (${number(images)})`]),
  ];
  const open = (view) => go("browse", { [view.split(":")[0]]: view.slice(view.indexOf(":") + 1) || null });
  const field = (name, placeholder, keep) => {
    const input = h("input", { type: "search", placeholder, "aria-label": placeholder, value: state[name] });
    return h("form", { onsubmit: () => go("browse", { ...keep, [name]: input.value || null }) }, input);
  };
  const accuracy = (model) => (model?.accuracy == null ? "unknown" : percent(model.accuracy, 1));
  const report = h("span", { id: "accuracy", class: "soft" }, lastFit || (trained ? `Accuracy ${accuracy(status.model)}` : "No classifier yet"));
  lastFit = "";

  async function refit({ target }) {
    target.disabled = true;
    try {
      const model = await follow(await call("POST", "fit"), (text) => fill(report, text), signal);
      lastFit = model.classes ? `Accuracy ${accuracy(status.model)} → ${accuracy(model)}` : "Label images of at least two kinds first";
      go("browse", { ...state, offset: null });
    } finally {
      target.disabled = false;
    }
  }

  return h("div", { class: "row" },
    choice("Show", views, state.label ? `label:${state.label}` : `show:${state.show ?? ""}`, open),
    state.show !== "suspects" && field("containing", "Path contains", { label: state.label, show: state.show }),
    status.words && field("names", "Suggest for: beach, forest", {}),
    h("span", { class: "grow" }), report, button("Refit", refit));
}

function labeller(images, known) {
  const caption = (image) => {
    const guess = image.suggested && `${image.suggested}?${image.confidence ? ` ${percent(image.confidence)}` : ""}`;
    return [h("b", {}, [image.label, guess].filter(Boolean).join(" → ") || (image.unknown ? "unknown" : "no label")), fileName(image.path)];
  };
  const cards = images.map((image) => h("figure", { class: "card", ondblclick: () => go("search", { id: image.id }) },
    picture(image), h("figcaption", {}, caption(image))));
  const imageOf = (card) => images[cards.indexOf(card)];
  const chosen = h("span", { class: "soft" });
  const selection = selectable(cards, (many) => fill(chosen, many > 0 && `${many} chosen`));
  const shortcuts = h("div", { class: "row" });
  const options = h("datalist", { id: "labels" });
  const typed = h("input", { list: "labels", placeholder: "Label", "aria-label": "Label to give", maxlength: 200, required: true });
  let saving = Promise.resolve();

  // Changes are saved in the order of the keys that made them.
  async function apply(labelOf) {
    const groups = Map.groupBy(selection.take(), (card) => labelOf(imageOf(card)));
    groups.delete(undefined);
    await (saving = saving.catch(() => {}).then(async () => {
      for (const [label, some] of groups) {
        await call("POST", "labels", { json: { ids: some.map((card) => imageOf(card).id), label } });
        for (const card of some) {
          fill(card.lastChild, caption(Object.assign(imageOf(card), { label, suggested: undefined })));
          card.classList.add("saved");
        }
        notify(`${count(some.length, "image")} ${label ? `labelled ${label}` : "cleared"}`);
      }
    }));
  }

  function listLabels() {
    fill(options, known.map((value) => h("option", { value })));
    fill(shortcuts, known.slice(0, SHORTCUTS).map((label, at) => button([h("kbd", { class: "keys" }, at + 1), ` ${label}`], () => apply(() => label))));
  }

  function onsubmit() {
    const label = typed.value.trim();
    typed.value = "";
    if (!label) return;
    if (known.indexOf(label) < 0 || known.indexOf(label) >= SHORTCUTS) {
      known = known.filter((each) => each !== label);
      known.splice(SHORTCUTS - 1, 0, label);
    }
    listLabels();
    return apply(() => label);
  }

  const accept = () => apply((image) => image.suggested);
  const similar = () => go("search", { id: imageOf(selection.current()).id });
  function onkeydown(event) {
    const label = /^[1-9]$/.test(event.key) && known[event.key - 1];
    const keys = { Enter: accept, Delete: () => apply(() => null), l: () => typed.focus(), s: similar };
    const action = label ? () => apply(() => label) : keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    return action();
  }

  listLabels();
  const guesses = images.some((image) => image.suggested);
  const hints = { "←↑→↓": "move", Space: "choose", Shift: "extend", A: "all", L: "type a label", ...(guesses && { Enter: "accept" }), Delete: "clear", S: "search" };
  const tools = h("section", { class: "panel sticky" },
    h("form", { class: "row", onsubmit }, typed, options, h("button", { class: "primary" }, "Apply"),
      guesses && button("Accept guess", accept), button("Clear label", () => apply(() => null)),
      button("Choose all", selection.all), button("Find similar", similar), chosen),
    shortcuts,
    h("p", { class: "keys" }, h("small", {}, Object.entries(hints).map(([key, does]) => [h("kbd", {}, key), ` ${does} \u2002`]))));
  return { tools, selection: { ...selection, grid: h("div", { onkeydown }, selection.grid) } };
}

function pager(state, page) {
  const offset = Number(state.offset ?? 0);
  const turn = (text, to, disabled) => button(text, () => go("browse", { ...state, offset: to || null }), { disabled });
  return h("div", { class: "row" },
    turn("Previous", Math.max(offset - PAGE, 0), !offset),
    turn("Next", offset + PAGE, offset + PAGE >= page.total),
    `${number(offset + 1)} to ${number(offset + page.images.length)} of ${number(page.total)}`);
}
