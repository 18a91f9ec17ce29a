// The edits that can be undone, newest first. Only the newest can.

import { number, when } from "../format.js";
import { html } from "../html.js";
import { undo, unsaved } from "../state/edits.js";
import { state } from "../state/store.js";
import { Button, Table } from "./basics.js";

export function History() {
  const [newest] = state.history;
  if (!newest) return html`<p class="soft">Nothing has been edited.</p>`;
  const summary = (edit) => edit.summary + (edit.erased ? `; ${number(edit.erased)} erased by compact` : "");
  return html`
    <${Button} off=${unsaved().length > 0} onClick=${() => undo(newest)}>Undo the newest<//>
    <${Table} headings=${["Edit", "Made"]} rows=${state.history.map((edit) => [edit.id, summary(edit), when(edit.time)])} />`;
}
