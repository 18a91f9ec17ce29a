// Building elements. Text only ever becomes text nodes, so no name or label can be markup.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function reporting(handler) {
  return async (event) => {
    if (event.type === "submit") event.preventDefault();
    try {
      await handler(event);
    } catch (error) {
      if (error.name !== "AbortError") notify(error.message);
    }
  };
}

let fading;

export function notify(text) {
  const notice = fill(document.getElementById("notice"), text);
  clearTimeout(fading);
  fading = setTimeout(() => fill(notice), 6000);
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const thumbnail = (id) => `api/images/${encodeURIComponent(id)}/thumbnail`;
export const empty = (...children) => h("div", { class: "empty" }, children);
export const problem = (error) => h("p", { class: "panel error", role: "alert" }, error.message);
export const button = (text, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, text);
export const picture = (image) => h("img", { src: thumbnail(image.id), alt: image.path, loading: "lazy" });
export const fileName = (path) => h("small", { title: path }, path.split("/").pop());
export const noImages = () => empty("The collection has no images yet. ", h("a", { href: "#/activity" }, "Add some."));

export function choice(name, options, chosen, onchange) {
  const list = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": name, "data-focus": name, onchange: (event) => onchange(event.target.value) }, list);
}

export function table(headings, rows) {
  const cell = (value) => h("td", { class: value?.length > 24 && "long" }, value);
  const head = h("tr", {}, headings.map((heading) => h("th", {}, heading)));
  return h("table", {}, head, rows.map((row) => h("tr", {}, row.map(cell))));
}
