// The one store of state. Any change draws the page again, and Preact keeps the elements that stay.

import { call, pause } from "../client.js";

const POLL = 1500; // Milliseconds.

export const state = {
  route: null, // The view, its values, and what it remembers. See router.js.
  service: null,
  status: null,
  counts: null, // Of the whole collection.
  history: [],
  trouble: null, // Why the last poll failed.
  outages: 0, // That have ended. The server may have restarted in one.
  notice: null,
  edits: [], // Those that are not saved yet, oldest first, and a few that are. See edits.js.
  keys: [], // The label of each number key. See keys.js.
  work: {}, // By name: the progress or the outcome of a job that this page started. See jobs.js.
  dialog: null,
};

let draw = () => {};
export const onChange = (listener) => (draw = listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

let fading;

// An error stays until it is closed, and no success takes its place.
export function notify(text, { isError = false } = {}) {
  if (state.notice?.isError && !isError) return;
  clearTimeout(fading);
  update({ notice: { text, isError } });
  if (!isError) fading = setTimeout(() => update({ notice: null }), 5000);
}

export const report = (error) => error.name !== "AbortError" && notify(error.message, { isError: true });

const refreshes = { asked: 0, shown: 0 };

// Reads what any view may show. Answers can cross, so an older one is dropped.
export async function refresh() {
  try {
    const asked = ++refreshes.asked;
    const readRest = () => Promise.all([call("GET", "counts"), call("GET", "history")]);
    const [service, status, first] = await Promise.all([state.service ?? call("GET", "service"), call("GET", "status"), state.status ? null : readRest()]);
    const isNew = status.version !== state.status?.version;
    const [counts, history] = first ?? (isNew ? await readRest() : []);
    if (asked < refreshes.shown) return;
    refreshes.shown = asked;
    update({ service, status, trouble: null, outages: state.outages + (state.trouble ? 1 : 0), ...(isNew && { counts, history }) });
  } catch (error) {
    update({ trouble: error });
  }
}

export async function poll() {
  for (; ; await pause(POLL)) {
    if ((!state.status || !document.hidden) && state.trouble?.status !== 401) await refresh();
  }
}
