// Edits are shown at once, and saved one by one in their order. One that fails holds up those behind it.

import { call, request, unanswered } from "../client.js";
import { start } from "./jobs.js";
import { notify, refresh, report, state, update } from "./store.js";

const SAVE_WITHIN = 60_000; // Milliseconds.
const KEPT = 50; // Saved edits, which are shown until the rows that they changed have been read again.
const own = new Set(JSON.parse(sessionStorage.getItem("own edits"))); // The ids in the history of this tab's edits.
let isSaving = false;

export const unsaved = () => state.edits.filter((each) => !each.isSaved);

// `send` saves it with the function that it is given, and says what it did. `what` names it if it fails.
// `onFailure` and `onUndo` are optional, and any other fields are for the view that shows it meanwhile.
export function edit(fields) {
  update({ edits: [...state.edits.filter((each, at) => !each.isSaved || at >= state.edits.length - KEPT), fields] });
  saveAll();
}

async function saveAll() {
  if (isSaving) return;
  isSaving = true;
  for (let next; (next = unsaved()[0]) && !next.error; update()) {
    const { version } = state.status;
    try {
      const words = await next.send((path, options) => post(next, path, options));
      await refresh();
      Object.assign(next, { isSaved: true, version: Math.max(state.status.version, state.trouble ? version + 1 : 0) });
      notify(words);
    } catch (error) {
      next.onFailure?.();
      if (error.status < 429 && ![401, 408].includes(error.status)) {
        state.edits = state.edits.filter((each) => each !== next); // Sending it again would not help.
        report(new Error(`Not done: ${next.what}. ${error.message}`));
        refresh();
      } else {
        next.error = error;
      }
    }
  }
  isSaving = false;
}

// With its key, an edit that is sent again gets the first answer, and is not made twice.
async function post(edit, path, options) {
  const headers = { "Idempotency-Key": (edit.key ??= crypto.getRandomValues(new Uint32Array(4)).join("-")) };
  const response = await request("POST", path, { ...options, headers, signal: AbortSignal.timeout(SAVE_WITHIN) });
  if ((edit.id = Number(response.headers.get("Scenedex-Edit")))) {
    sessionStorage.setItem("own edits", JSON.stringify([...own.add(edit.id)].slice(-1000)));
  }
  return response.json().catch(unanswered);
}

// What a label will be called when the waiting renames are saved.
export const renamed = (label) => unsaved().reduce((name, { renames }) => (renames?.old === name ? renames.new : name), label);

export function retry() {
  for (const each of unsaved()) each.error = null;
  update();
  saveAll();
}

export function discard() {
  update({ edits: state.edits.filter((each) => each.isSaved) });
  refresh();
}

// Without an edit, it takes back this tab's newest. If anyone else's is newer, it shows the history instead.
export function undo(chosen) {
  retry(); // An edit without an answer may have been made all the same.
  let target = chosen;
  edit({
    what: "undo",
    async send(save) {
      target ??= (await call("GET", "history", { query: { limit: 1 } }))[0];
      if (!target) return "There is nothing to undo.";
      if (!chosen && !own.has(target.id)) {
        update({ dialog: "history" });
        return "The newest edit was not made here. The history can undo it.";
      }
      const { kind, summary } = await save("undo", { query: { edit: target.id } });
      state.edits.find((each) => each.id === target.id)?.onUndo?.();
      if (kind === "rename") refitNames();
      return `Undone: ${summary}`;
    },
  });
}

// After a rename, the classifier knows only the old name.
export const refitNames = () => state.status.model?.classes && start("fit");
