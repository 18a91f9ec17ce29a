// Edits are shown at once, and saved one by one in their order. One that fails holds up those behind it.

import { call, save } from "../client.js";
import { notify, refresh, report, state, update } from "./store.js";

const KEPT = 50; // Saved edits, which are shown until the rows that they changed have been read again.
const own = new Set(JSON.parse(sessionStorage.getItem("own edits"))); // The ids in the history of this tab's edits.
let isSaving = false;

export const unsaved = () => state.edits.filter((each) => !each.isSaved);

// `send` saves it, and gives the words for what it did. `what` names it if it fails, and `onFailure` is then called.
// Any other fields are for the view that shows it meanwhile.
export function edit(fields) {
  update({ edits: [...state.edits.filter((each, at) => !each.isSaved || at >= state.edits.length - KEPT), fields] });
  saveAll();
}

export async function saveAll() {
  if (isSaving || unsaved()[0]?.error) return;
  isSaving = true;
  for (let next; (next = unsaved()[0]) && !next.error; update()) {
    const [before, { version }] = [state.history[0]?.id ?? 0, state.status];
    try {
      const words = await next.send();
      await refresh();
      Object.assign(next, { isSaved: true, version: Math.max(state.status.version, state.trouble ? version + 1 : 0) });
      if (!next.isUndo && state.history[0]?.id > before) claim(state.history[0].id);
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

function claim(id) {
  sessionStorage.setItem("own edits", JSON.stringify([...own.add(id)].slice(-1000)));
}

export function retry() {
  for (const each of unsaved()) each.error = null;
  update();
  saveAll();
}

export const discard = () => update({ edits: state.edits.filter((each) => each.isSaved) });

// Without an edit, it takes back this tab's newest. If anyone else's is newer, it shows the history instead.
export function undo(chosen) {
  if (unsaved().some((each) => each.error)) return update({ edits: state.edits.slice(0, -1) });
  let target = chosen;
  edit({
    what: "undo",
    isUndo: true,
    async send() {
      target ??= (await call("GET", "history", { query: { limit: 1 } }))[0];
      if (!target) return "There is nothing to undo.";
      if (!chosen && !own.has(target.id)) {
        update({ dialog: "history" });
        return "The newest edit was not made here. The history can undo it.";
      }
      return `Undone: ${(await save("undo", { query: { edit: target.id } })).summary}`;
    },
  });
}
