// The grid with its filters and its tools.

import { call } from "../client.js";
import { Button, Empty, Waiting } from "../components/basics.js";
import { Filters } from "../components/filters.js";
import { Grid, Hint } from "../components/grid.js";
import { useShortcuts } from "../components/shortcuts.js";
import { editOfKey, KeyButtons, Tools } from "../components/tools.js";
import { Viewer } from "../components/viewer.js";
import { number } from "../format.js";
import { html, useEffect, useRef, useState } from "../html.js";
import { unsaved } from "../state/edits.js";
import { assignKeys } from "../state/keys.js";
import { openListing } from "../state/listing.js";
import { address, useLoaded } from "../state/router.js";
import { notify, state, update } from "../state/store.js";

export function Browse({ values }) {
  const { memory } = state.route;
  const [grid, input] = [useRef(), useRef()];
  const [showsFilters, setShowsFilters] = useState(false);
  const hasGuesses = Boolean(values.name) || ["guesses", "suspects"].includes(values.show);
  const loaded = useLoaded("listing", values, async (signal, show) => {
    const listing = await openListing(values, signal, show);
    if (memory.choosesAll) listing.chooseAll();
    Object.assign(memory, { choosesAll: false, viewed: undefined });
    return Object.assign(listing, { confirms: values.show === "suspects", hasGuesses, model: JSON.stringify(state.status.model) });
  });
  const counts = useLoaded("counts", [values, state.status.version], (signal) => call("GET", "counts", { query: values, signal }));
  const lastCounts = useRef(); // They stay while those of the next view load, so that the list does not jump.
  lastCounts.current = counts.value ?? lastCounts.current;
  const listing = loaded.isLoading || loaded.error ? null : loaded.value;
  const focusGrid = () => grid.current?.focus({ preventScroll: true });
  const open = (index) => update(void (memory.viewed = index));
  assignKeys();
  useShortcuts(listing, input);

  useEffect(() => {
    if (!listing?.isExpired || unsaved().length) return;
    notify("The server has restarted, so this view is opened anew.");
    loaded.retry();
  });
  useEffect(() => setShowsFilters(false), [memory]);
  useEffect(() => void (document.activeElement.matches("input, select, dialog *") || focusGrid()), [listing]);

  const isHinted = hasGuesses || values.issue;
  const isPlain = !values.show && !values.name;
  const hasOthers = listing && (isPlain ? counts.value && !counts.isLoading && counts.value.passing !== listing.total : listing.model !== JSON.stringify(state.status.model));
  const everything = html`<a href=${address("browse")}>Show all images</a>`;
  const isGone = values.label && !Object.hasOwn(state.status.labels, values.label);
  return html`
    <h1 class="unseen">Images</h1>
    <aside class=${showsFilters ? "filters open" : "filters"} aria-label="Filters"><${Filters} values=${values} counts=${lastCounts.current} /></aside>
    <div class="work">
      <${Tools} ...${{ listing, values, input }} onDone=${focusGrid} onOpen=${open}>
        <${Button} class="narrow" aria-expanded=${String(showsFilters)} onClick=${() => setShowsFilters(!showsFilters)}>Filters<//>
      <//>
      ${!listing ? html`<${Waiting} loaded=${loaded}>${everything}<//>`
        : !listing.total ? html`<${Empty}>${isGone ? `No image has the label “${values.label}” any more.` : "No image fits this view."} ${everything}<//>`
        : html`<${Grid} ...${{ listing, isHinted }} element=${grid} onOpen=${open} />`}
      ${(hasOthers || values.area) && html`<p class="row outdated">
        ${values.area && html`<span>An area of the map. <a href=${address("browse", { ...values, area: null })}>Drop it</a></span>`}
        ${hasOthers && html`${isPlain ? `Now ${number(counts.value.passing)} fit this view.` : "The model has changed."}
          <${Button} off=${unsaved().length > 0} onClick=${loaded.retry}>Update the view<//>`}
      </p>`}
    </div>
    ${listing && memory.viewed < listing.total && html`<${Large} listing=${listing} index=${memory.viewed} onMove=${open} onClose=${() => open(undefined)} />`}`;
}

// The number keys and their buttons label the image that is shown, and go on to the next.
function Large({ listing, index, onMove, onClose }) {
  const row = listing.row(index);
  useEffect(() => listing.need(index, index + 1));

  function move(to) {
    Object.assign(listing, { cursor: to, reveals: true });
    onMove(to);
  }

  function apply(edit) {
    if (!edit || !row?.image) return;
    edit({ only: index });
    move(Math.min(listing.next(index + 1), listing.total - 1));
  }

  const onKey = (event) => /^\d$/.test(event.key) && !event.repeat && apply(editOfKey(event.key, listing));
  return html`<${Viewer} image=${row?.image} total=${listing.total} onMove=${move} ...${{ index, onClose, onKey }}>
    <div class="row"><${KeyButtons} onLabel=${(label) => apply((options) => listing.label(label, options))} /></div>
    ${row?.hint && html`<p><${Hint} hint=${row.hint} />${row.hint.guess && row.hint.reason}</p>`}
  <//>`;
}
