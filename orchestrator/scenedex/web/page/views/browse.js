// The grid with its filters and its tools.

import { call } from "../client.js";
import { Button, Empty, Waiting } from "../components/basics.js";
import { Filters } from "../components/filters.js";
import { Grid, Hint } from "../components/grid.js";
import { editByKey, Tools } from "../components/tools.js";
import { Viewer } from "../components/viewer.js";
import { html, useEffect, useRef, useState } from "../html.js";
import { unsaved } from "../state/edits.js";
import { assignKeys } from "../state/keys.js";
import { openListing } from "../state/listing.js";
import { between } from "../state/ranges.js";
import { address, useLoaded } from "../state/router.js";
import { state, update } from "../state/store.js";

export function Browse({ values }) {
  const { memory } = state.route;
  const [grid, input] = [useRef(), useRef()];
  const [showsFilters, setShowsFilters] = useState(false);
  const loaded = useLoaded("listing", values, async (signal, show) => {
    const listing = await openListing(values, signal, show);
    if (memory.choosesAll && listing.total) listing.chosen = [[0, listing.total]];
    memory.choosesAll = false;
    return Object.assign(listing, { confirms: values.show === "suspects", images: state.status.images, model: JSON.stringify(state.status.model) });
  });
  const counts = useLoaded("counts", [values, state.status.version], (signal) => call("GET", "counts", { query: values, signal }));
  const lastCounts = useRef(); // They stay while those of the next view load, so that the list does not jump.
  lastCounts.current = counts.value ?? lastCounts.current;
  const listing = loaded.isLoading || loaded.error ? null : loaded.value;
  const focusGrid = () => grid.current?.focus({ preventScroll: true });
  const open = (index) => update(void (memory.viewed = index));
  assignKeys();

  useEffect(() => void (listing?.isExpired && !unsaved().length && loaded.retry()));
  useEffect(() => setShowsFilters(false), [memory]);
  useEffect(() => void (document.activeElement.matches("input, select, dialog *") || focusGrid()), [listing]);

  function onKey(event) {
    const isCommand = event.ctrlKey || event.metaKey;
    if (isCommand && event.key === "a") [event.preventDefault(), listing.choose([[0, listing.total]])];
    else if (event.key === "Escape") listing.choose([]);
    else if (!editByKey(event, listing) && !isCommand && /^\D$/u.test(event.key)) input.current.focus();
  }

  const isHinted = values.name || values.issue || ["guesses", "suspects"].includes(values.show);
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
        : html`<${Grid} ...${{ listing, isHinted, onKey }} element=${grid} onOpen=${open} />`}
      ${(hasOthers || values.area) && html`<p class="row outdated">
        ${values.area && html`<span>An area of the map. <a href=${address("browse", { ...values, area: null })}>Drop it</a></span>`}
        ${hasOthers && html`${isPlain ? `Now ${counts.value.passing.toLocaleString("en")} fit this view.` : "The model has changed."}
          <${Button} off=${unsaved().length > 0} onClick=${loaded.retry}>Update the view<//>`}
      </p>`}
    </div>
    ${listing && memory.viewed < listing.total && html`<${Large} listing=${listing} index=${memory.viewed} onMove=${open} onClose=${() => open(undefined)} />`}`;
}

// The keys that edit work here too, on the image that is shown.
function Large({ listing, index, onMove, onClose }) {
  const row = listing.row(index);
  useEffect(() => listing.need(index, index + 1));

  function onKey(event) {
    if (!/^\d$/.test(event.key)) return;
    listing.chosen = between(index, index);
    if (editByKey(event, listing)) onMove(listing.cursor);
  }

  function move(to) {
    Object.assign(listing, { cursor: to, reveals: true });
    onMove(to);
  }

  return html`<${Viewer} image=${row?.image} total=${listing.total} onMove=${move} ...${{ index, onClose, onKey }}>
    ${row?.hint && html`<p><${Hint} hint=${row.hint} />${row.hint.guess && row.hint.reason}</p>`}
  <//>`;
}
