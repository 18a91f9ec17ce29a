// The frame around every view, and what the whole window listens to.

import { call } from "./client.js";
import { Button, Dialog, Empty } from "./components/basics.js";
import { History } from "./components/history.js";
import { count } from "./format.js";
import { html, render, useLayoutEffect, useReducer, useRef } from "./html.js";
import { discard, retry, undo, unsaved } from "./state/edits.js";
import { workOf } from "./state/jobs.js";
import { address, readAddress } from "./state/router.js";
import { onChange, poll, state, update } from "./state/store.js";
import { forgetUploads, searchFor } from "./state/uploads.js";
import { Activity } from "./views/activity.js";
import { Browse } from "./views/browse.js";
import { Duplicates } from "./views/duplicates.js";
import { Overview } from "./views/overview.js";
import { Reference } from "./views/reference.js";
import { Search } from "./views/search.js";
import { SignIn, Welcome } from "./views/welcome.js";

const VIEWS = new Map([
  ["search", { title: "Search", View: Search }],
  ["browse", { title: "Images", View: Browse }],
  ["overview", { title: "Overview", View: Overview }],
  ["duplicates", { title: "Duplicates", View: Duplicates }],
  ["activity", { title: "Activity", View: Activity, needsNoImages: true }],
  ["api", { title: "API", View: Reference, needsNoImages: true }],
]);

function Page() {
  onChange(useReducer((drawn) => drawn + 1, 0)[1]);
  const { route, status, trouble } = state;
  const name = VIEWS.has(route.view) ? route.view : "search";
  const { title, View, needsNoImages } = VIEWS.get(name);
  const isSignedIn = status && trouble?.status !== 401;
  // The first ingest keeps its screen until the index is built.
  const isNew = useRef();
  isNew.current = isSignedIn && (!status.images || (isNew.current && Boolean(workOf("ingest").progress)));
  const showsView = isSignedIn && (needsNoImages || !isNew.current);

  const main = useRef();
  useLayoutEffect(() => {
    main.current.scrollTop = route.memory.scroll ?? 0;
    document.title = `${title} · Scenedex`;
  }, [route.memory]);

  return html`
    <header>
      <a class="brand" href=${address("search")} aria-label="Scenedex"><img src="page/icon.svg" alt="" width="22" height="22" /><span>Scenedex</span></a>
      <nav aria-label="Sections">
        ${[...VIEWS].map(([each, view]) => html`<a href=${address(each)} aria-current=${each === name ? "page" : null}>${view.title}</a>`)}
      </nav>
      ${isSignedIn && html`<div class="row">
        <span id="saving" class="soft" role="status">${unsaved().length > 0 && !unsaved()[0].error && "Saving…"}</span>
        <${Button} off=${!state.history.length && !unsaved().length} title=${state.history[0]?.summary} onClick=${() => undo()}>Undo<//>
        <${Button} onClick=${() => update({ dialog: "history" })}>History<//>
        ${state.service.has_token && html`<${Button} off=${unsaved().length > 0} onClick=${signOut}>Sign out<//>`}
      </div>`}
    </header>
    <${Alerts} />
    <main ref=${main} class=${showsView && name === "browse" ? "browse" : ""} tabindex=${name === "browse" ? null : "0"}
        onScroll=${() => (state.route.memory.scroll = main.current.scrollTop)}>
      ${showsView ? html`<${View} values=${route.values} />` : trouble?.status === 401 ? html`<${SignIn} />` : status ? html`<${Welcome} />` : html`<${Empty}>Loading…<//>`}
    </main>
    ${state.dialog === "history" && html`<${Dialog} title="History" onClose=${() => update({ dialog: null })}><${History} /><//>`}
    <div id="notice" role="status">${state.notice && !state.notice.isError && state.notice.text}</div>`;
}

// These stay until they are dealt with.
function Alerts() {
  const [waiting, { trouble, notice }] = [unsaved(), state];
  const failed = waiting[0]?.error && waiting[0];
  return html`<div class="alerts" role="alert">
    ${failed && html`<p class="row">
      <span class="grow">Not saved: ${failed.what}${waiting.length > 1 && `, and ${count(waiting.length - 1, "later edit")}`}. ${failed.error.message}</span>
      <${Button} onClick=${retry}>Try again<//><${Button} onClick=${discard}>Discard<//>
    </p>`}
    ${!failed && trouble && trouble.status !== 401 && html`<p>${trouble.message} Trying again…</p>`}
    ${notice?.isError && html`<p class="row"><span class="grow">${notice.text}</span><${Button} onClick=${() => update({ notice: null })}>Close<//></p>`}
  </div>`;
}

async function signOut() {
  await Promise.all([call("DELETE", "session"), forgetUploads()]);
  location.reload();
}

const isTyping = ({ target }) => target.matches?.("input") && target.value !== "";

addEventListener("popstate", readAddress);
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key !== "z" || event.shiftKey || isTyping(event)) return;
  event.preventDefault();
  if (!event.repeat && state.status) undo();
});
addEventListener("paste", (event) => searchFor(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") searchFor(event.dataTransfer.files[0]);
  });
}
readAddress();
render(html`<${Page} />`, document.body);
poll();
