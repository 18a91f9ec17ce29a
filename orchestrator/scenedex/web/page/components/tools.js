// What can be done with the chosen images of a listing, by button and by key.

import { count, number, percent } from "../format.js";
import { html, useState } from "../html.js";
import { edit, refitNames } from "../state/edits.js";
import { workOf } from "../state/jobs.js";
import { labelOfKey, setKey } from "../state/keys.js";
import { sizeOf } from "../state/ranges.js";
import { amend } from "../state/router.js";
import { notify, state } from "../state/store.js";
import { Button, Choice, Dialog, Facts, Form, JobButton, LabelSuggestions } from "./basics.js";

const KEYS = { "Arrows, Shift": "Move, and extend the choice", Space: "Choose", "Ctrl+A": "Choose all that match", Escape: "Choose none", Enter: "Large view",
  "A letter": "Type a label", "1 to 9": "Give that key's label", 0: "Accept the guess", "Delete, Backspace": "Clear the label", "Ctrl+Z": "Undo" };

// The edit that a key stands for, if any.
export function editOfKey(key, listing) {
  const label = /^[1-9]$/.test(key) && labelOfKey(key - 1);
  if (label) return (options) => listing.label(label, options);
  if (key === "0" && listing.hasGuesses) return (options) => listing.accept(options);
  return ["Delete", "Backspace"].includes(key) && ((options) => listing.label(null, options));
}

// A button for the label of each number key.
export const KeyButtons = ({ off, onLabel }) => state.keys.map((_, at) => labelOfKey(at) && html`
  <${Button} key=${at} class="key" title=${labelOfKey(at)} off=${off} onClick=${() => onLabel(labelOfKey(at))}>
    <kbd>${at + 1}</kbd> <span class="cut">${labelOfKey(at)}</span>
  <//>`);

export function Tools({ listing, values, input, onDone, onOpen, children }) {
  const [dialog, setDialog] = useState();
  const size = sizeOf(listing?.chosen ?? []);
  const total = listing?.total ?? 0;
  const off = !size;
  const acting = (action) => () => [action(), onDone()];
  const close = () => setDialog(null);

  function give({ label }, form) {
    if (!label.trim()) return;
    if (off) return notify("Choose some images first.");
    listing.label(label.trim());
    form.reset();
    onDone();
  }

  return html`<div class="tools">
    <${Form} class="row" onSubmit=${give}>
      ${children}
      <input ref=${input} class="grow" name="label" list="labels" placeholder="Label" aria-label="Label to give" maxlength="200" autocomplete="off"
        onKeyDown=${(event) => event.key === "Escape" && onDone()} />
      <${LabelSuggestions} />
      <button class="primary" aria-disabled=${off ? "true" : null}>Apply</button>
      <span class="strip"><${KeyButtons} off=${off} onLabel=${(label) => [listing.label(label), onDone()]} /></span>
    <//>
    <div class="row strip">
      <span id="chosen" role="status">${size ? `${number(size)} of ${number(total)} chosen` : count(total, "image")}</span>
      <${Button} off=${!total} onClick=${() => (size ? listing.choose([]) : listing.chooseAll())}>${size ? "Choose none" : "Choose all"}<//>
      ${listing?.hasGuesses && html`<${Button} ...${{ off }} onClick=${acting(() => listing.accept())}>Accept guesses<//>`}
      ${values.issue && html`<${Button} ...${{ off }} onClick=${acting(() => listing.dismiss(values.issue))}>Dismiss<//>`}
      <${Button} ...${{ off }} onClick=${() => onOpen(listing.chosen[0][0])}>View<//>
      <${Button} ...${{ off }} onClick=${acting(() => listing.label(null))}>Clear label<//>
      <${Button} ...${{ off }} onClick=${acting(() => listing.remove())}>Remove<//>
      <${Button} off=${!Object.keys(state.status.labels).length} onClick=${() => setDialog("rename")}>Rename…<//>
      <${Button} onClick=${() => setDialog("keys")}>Keys…<//>
      <${Refit} />
    </div>
    ${dialog === "rename" && html`<${Rename} label=${values.label} onClose=${close} />`}
    ${dialog === "keys" && html`<${Keys} onClose=${close} />`}
  </div>`;
}

function Refit() {
  const { model, stale } = state.status;
  const words = model?.accuracy != null ? `Accuracy ${percent(model.accuracy, 1)}` : model?.classes ? "Trained" : "No classifier: it takes two labels";
  return html`<${JobButton} name="fit">Refit<//>
    ${!workOf("fit").progress && html`<span id="accuracy" class="soft">${words}${stale && model?.classes ? ", on older labels" : ""}</span>`}`;
}

const labelOptions = () => Object.keys(state.status.labels).map((label) => [label, label]);

function Rename({ label, onClose }) {
  const [old, setOld] = useState(Object.hasOwn(state.status.labels, label ?? "") ? label : labelOptions()[0][0]);
  function rename({ name }) {
    const label = name.trim().normalize();
    const renames = { old, new: label };
    onClose();
    edit({
      what: `renaming ${old}`,
      renames,
      async send(save) {
        const { changed } = await save("labels/rename", { json: renames });
        if (state.route.values.label === old) amend({ label });
        refitNames();
        return `${old} is now ${label}, on ${count(changed, "image")}.`;
      },
    });
  }
  return html`<${Dialog} title="Rename a label" class="small" onClose=${onClose}>
    <${Form} class="fields" onSubmit=${rename}>
      <label>Label <${Choice} name="Label" options=${labelOptions()} value=${old} onChange=${setOld} /></label>
      <label>New name <input name="name" list="labels" required maxlength="200" pattern=".*\\S.*" autofocus /></label>
      <p class="soft">It applies to the whole collection. The name of another label merges the two.</p>
      <button class="primary">Rename</button>
    <//>
  <//>`;
}

function Keys({ onClose }) {
  return html`<${Dialog} title="Keys" class="small" onClose=${onClose}>
    <${Facts} class="list" facts=${KEYS} />
    <div class="row">${state.keys.map((_, at) => html`<label class="key"><kbd>${at + 1}</kbd>
      <${Choice} name="Key ${at + 1}" options=${[["", "none"], ...labelOptions()]} value=${labelOfKey(at) ?? ""} onChange=${(label) => label && setKey(at, label)} /></label>`)}</div>
  <//>`;
}
