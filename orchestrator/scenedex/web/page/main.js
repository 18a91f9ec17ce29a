// Shows the view that the address names. A view gets its element, the address's values, the status and a signal.

import { activity } from "./activity.js";
import { browse } from "./browse.js";
import { call } from "./client.js";
import { button, fill, h, problem } from "./dom.js";
import { duplicates } from "./duplicates.js";
import { reference } from "./reference.js";
import { search, searchFor } from "./search.js";

const views = new Map(Object.entries({ search, browse, duplicates, activity, api: reference }));
const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [asked, query] = location.hash.slice(2).split("?");
  const name = views.has(asked) ? asked : "search";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  const focused = document.activeElement.dataset.focus;
  try {
    const status = await call("GET", "status", { signal });
    await views.get(name)({ main, values: new URLSearchParams(query), status, signal });
    if (focused) main.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    else scrollTo(0, 0);
  } catch (error) {
    if (!signal.aborted) fill(main, error.status === 401 ? signIn() : [problem(error), button("Try again", show)]);
  }
}

function signIn() {
  const token = h("input", { type: "password", "aria-label": "Token", class: "grow", required: true, autofocus: true });
  async function onsubmit() {
    await call("POST", "session", { headers: { Authorization: `Bearer ${token.value.trim()}` } }).catch((error) => {
      throw error.status === 401 ? new Error("That is not the token.") : error;
    });
    show();
  }
  return h("form", { class: "panel", onsubmit },
    h("h1", {}, "This server needs its token"),
    h("div", { class: "row" }, token, h("button", { class: "primary" }, "Sign in")));
}

addEventListener("hashchange", show);
addEventListener("paste", (event) => searchFor(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    main.classList.toggle("dragging", type === "dragover");
    if (type === "drop") searchFor(event.dataTransfer.files[0]);
  });
}
show();
