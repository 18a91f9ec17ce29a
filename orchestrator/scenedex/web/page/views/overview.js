// The collection at a glance: class balance, the audit's findings, clusters and the map.

import { call, thumbnail } from "../client.js";
import { Button, Facts, Form, JobButton, LabelSuggestions, Waiting } from "../components/basics.js";
import { Picture } from "../components/card.js";
import { MapView } from "../components/map.js";
import { bytes, count, number, percent } from "../format.js";
import { html, useState } from "../html.js";
import { openListing } from "../state/listing.js";
import { address, useLoaded } from "../state/router.js";
import { state } from "../state/store.js";

const AT_A_TIME = 12; // Labels and clusters.

export function Overview() {
  const { status, counts } = state;
  const facts = {
    Images: number(status.images),
    Labels: number(Object.keys(status.labels).length),
    Unlabelled: number(counts.unlabelled),
    Features: status.features,
    Stored: bytes(status.stored_bytes),
    Accuracy: status.model?.accuracy != null && percent(status.model.accuracy, 1),
  };
  return html`
    <section class="panel"><h1 class="unseen">Overview</h1><${Facts} facts=${facts} /></section>
    <div class="halves"><${Balance} /><${Findings} /></div>
    <${MapPanel} />
    <${Clusters} />`;
}

function useSome(all) {
  const [shown, setShown] = useState(AT_A_TIME);
  const more = all.length > AT_A_TIME && html`<${Button} off=${shown >= all.length} onClick=${() => setShown(4 * shown)}>Show more of ${number(all.length)}<//>`;
  return [all.slice(0, shown), more];
}

function Balance() {
  const labels = Object.entries(state.status.labels).sort((one, other) => other[1] - one[1]);
  const [some, more] = useSome(labels);
  const ratio = labels.length > 1 && labels[0][1] / labels.at(-1)[1];
  return html`<section class="panel"><h2>Class balance</h2>
    <p class="soft">${ratio ? `The largest label has ${ratio.toFixed(1)} times the images of the smallest.` : labels.length ? "There is one label." : "No image has a label yet."}</p>
    <div class="bars">${some.map(([label, size]) => html`<a key=${label} href=${address("browse", { label })} title=${label}>
      <span class="cut">${label}</span><span><i style=${{ width: percent(size / labels[0][1], 1) }} /></span><span>${number(size)}</span>
    </a>`)}</div>
    ${more}
  </section>`;
}

function Findings() {
  const { issues, unaudited } = state.counts;
  const isNew = unaudited === state.status.images;
  const found = Object.entries(issues).filter(([, size]) => size);
  return html`<section class="panel">
    <div class="row"><h2 class="grow">Audit</h2><${JobButton} name="audit">${isNew ? "Run an audit" : "Audit again"}<//></div>
    <p class="soft">${isNew ? "It finds flawed pictures, outliers, doubtful labels, duplicates and leaks."
      : unaudited ? `No audit has seen ${count(unaudited, "image")}.` : !found.length && "The last audit found nothing that still holds."}</p>
    <div class="issues">${found.map(([issue, size]) => html`<a key=${issue} href=${address("browse", { issue })}>
      <b>${number(size)} ${issue}</b><small>${state.service.issues[issue]}</small>
    </a>`)}</div>
  </section>`;
}

function MapPanel() {
  const loaded = useLoaded("map", [state.status.version], (signal) => call("GET", "map", { signal }));
  const { placed, unplaced, x } = loaded.value ?? {};
  return html`<section class="panel">
    <div class="row"><h2 class="grow">Map</h2><${JobButton} name="map">${placed ? "Draw it again" : "Draw the map"}<//></div>
    ${!loaded.value ? html`<${Waiting} loaded=${loaded} />` : placed ? html`<${MapView} points=${loaded.value} />`
      : html`<p class="soft">It lays the images out so that those which look alike are near each other.</p>`}
    ${placed > 0 && unplaced > 0 && html`<p class="soft">${count(unplaced, "newer image")} are not on it.</p>`}
    ${placed > x?.length && html`<p class="soft">It shows ${number(x.length)} of the images. A lasso takes all that lie within it.</p>`}
  </section>`;
}

function Clusters() {
  const all = Object.entries(state.counts.clusters);
  const [some, more] = useSome(all);
  return html`<section class="panel">
    <div class="row"><h2 class="grow">Clusters</h2><${JobButton} name="clusters">${all.length ? "Divide them again" : "Find clusters"}<//></div>
    ${!all.length && html`<p class="soft">Groups of images that look alike, each of which can be labelled in one go.</p>`}
    <${LabelSuggestions} />
    ${some.map(([cluster, size]) => html`<${Cluster} key=${cluster} ...${{ cluster, size }} />`)}
    ${more}
  </section>`;
}

// Only its unlabelled images are labelled, so that no work is overwritten.
function Cluster({ cluster, size }) {
  const loaded = useLoaded(`cluster ${cluster}`, [state.status.version], async (signal) => {
    const ask = (query) => call("GET", "images", { query: { cluster, ...query }, signal });
    const [{ total }, ...pages] = await Promise.all([ask({ unlabelled: true, limit: 0 }), ...[0, 1, 2].map((part) => ask({ offset: Math.floor((part * size) / 3), limit: 2 }))]);
    return { unlabelled: total, images: [...new Map(pages.flatMap((page) => page.images).map((image) => [image.id, image])).values()] };
  });
  const { unlabelled = 0, images = [] } = loaded.value ?? {};

  async function label({ name }, form) {
    const listing = await openListing({ cluster, unlabelled: true });
    form.reset();
    listing.chooseAll();
    listing.label(name.trim());
  }

  return html`<div class="cluster">
    <a href=${address("browse", { cluster })}>
      <span><b>Cluster ${cluster}</b> ${count(size, "image")}</span>
      <span class="samples">${images.map((image) => html`<${Picture} key=${image.id} source=${thumbnail(image.id)} />`)}</span>
    </a>
    <${Form} class="row" onSubmit=${label}>
      <input class="grow" name="name" list="labels" aria-label="Label for cluster ${cluster}" placeholder="Label" required pattern=".*\\S.*" maxlength="200" />
      <button aria-disabled=${unlabelled ? null : "true"}>Label ${number(unlabelled)} unlabelled</button>
    <//>
  </div>`;
}
