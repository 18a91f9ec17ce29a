// Search by an upload, an image of the collection or words. Verified copies come first.

import { call, imagePath, request, thumbnail } from "../client.js";
import { Button, Choice, Empty, Form, Waiting } from "../components/basics.js";
import { Card, Picture } from "../components/card.js";
import { Corners } from "../components/corners.js";
import { useJpeg, Viewer } from "../components/viewer.js";
import { count, fileName, percent, shellWord } from "../format.js";
import { html, useLayoutEffect, useRef, useState } from "../html.js";
import { address, amend, go, listOf, useLoaded } from "../state/router.js";
import { notify, state } from "../state/store.js";
import { searchFor, uploaded } from "../state/uploads.js";

const METHODS = [["descriptor", "Overall look"], ["corners", "Corners"], ["corner-pairs", "Corner pairs"], ["copies", "Copies only"]];
const SHOWN = 42;
const STARTERS = 7; // Places in the collection, from each of which three images are offered.
const CLOSE = { image: 0.1, words: 0.5 }; // The score under which a match is hardly better than any other.

const unlessGone = (error) => (error.status === 404 ? null : Promise.reject(error));

export function Search({ values }) {
  const { upload, id, text } = values;
  const loaded = useLoaded("query", [upload, id, text], async (signal) => {
    if (upload) return { file: await uploaded(upload), lost: "This upload is no longer in the browser. Choose the image again." };
    if (id) return { image: await call("GET", imagePath(id), { signal }).catch(unlessGone), lost: "That image has left the collection." };
    return { text };
  });
  if (loaded.isLoading || loaded.error) return html`<${Waiting} loaded=${loaded} />`;
  const { file, image, lost } = loaded.value;
  return file || image || text ? html`<${Found} ...${{ values, file, image }} />` : html`<${Start} lost=${lost} />`;
}

function Start({ lost }) {
  const { images } = state.status;
  const starters = useLoaded("starters", [images], async (signal) => {
    const edges = Array.from({ length: STARTERS + 1 }, (_, at) => Math.floor((at * images) / STARTERS));
    const pages = edges.slice(1).map((end, at) => call("GET", "images", { query: { offset: edges[at], limit: Math.min(3, end - edges[at]) }, signal }));
    return (await Promise.all(pages)).flatMap((page) => page.images);
  });
  return html`
    <section class="panel drop">
      <h1>Search ${count(images, "image")} by example</h1>
      <p class=${lost ? "error" : "soft"}>${lost ?? "Drop or paste an image anywhere on this page."}</p>
      <div class="row"><${Pickers} /></div>
      ${!state.status.words && html`<details><summary>Search by words</summary>
        <p>It needs an image-text model. Run this once, after <code>pip install ".[deep]"</code>:</p>
        <code>scenedex fit --model google/siglip-base-patch16-224 --store ${shellWord(state.service.store)}</code>
      </details>`}
    </section>
    <h2>Or start from one of these</h2>
    ${starters.value ? html`<div class="cards">${starters.value.map((image) => html`<${Card} key=${image.id} image=${image} href=${address("search", { id: image.id })} />`)}</div>`
      : html`<${Waiting} loaded=${starters} />`}`;
}

function Pickers({ text }) {
  const input = useRef();
  return html`
    <input type="file" accept="image/*,.heic,.heif,.jxl" hidden ref=${input} onChange=${({ target }) => [searchFor(target.files[0]), (target.value = "")]} />
    <${Button} class="primary" onClick=${() => input.current.click()}>Choose an image<//>
    ${state.status.words && html`<${Form} onSubmit=${(fields) => go("search", fields)}>
      <input type="search" name="text" placeholder="or describe it" aria-label="Words" required defaultValue=${text} />
    <//>`}`;
}

function Found({ values, file, image }) {
  const { text, method = "descriptor", k = SHOWN } = values;
  const [liked, disliked] = [listOf(values.liked), listOf(values.disliked)];
  const { labels, model } = state.status;
  const label = Object.hasOwn(labels, values.label ?? "") ? values.label : null;
  const ask = (path, query, signal) => call("POST", path, { query: { id: image?.id, text, ...query }, file, signal });
  const asked = [values.upload, values.id, text];

  const preview = useJpeg(file, (signal) => request("POST", "preview", { file, signal }));
  const [width, height] = preview.headers?.get("Scenedex-Size").split("x").map(Number) ?? [image?.width, image?.height];
  const query = { id: image?.id, file, width, height, source: preview.url ?? (image && thumbnail(image.id)) };
  const scene = useLoaded("scene", model?.classes && !text ? asked : null, (signal) => ask("classify", { top: 3 }, signal));
  const copies = useLoaded("copies", text ? null : [asked, label], async (signal) => {
    const found = (await ask("search", { method: "copies", label, k: SHOWN }, signal)).results.filter((match) => match.id !== image?.id && match.kind !== "similar");
    return Promise.all(found.map(async (match) => ({ ...(await call("GET", imagePath(match.id), { signal })), ...match })));
  });
  const matches = useLoaded("matches", method === "copies" ? null : [asked, label, method, k, liked, disliked], async (signal) => {
    try {
      return (await ask("search", { method, label, k, liked, disliked }, signal)).results;
    } catch (error) {
      if (error.status === 404) await dropLostMarks(liked, disliked);
      throw error;
    }
  });

  const marks = liked.length + disliked.length;
  const isSearching = copies.isLoading || matches.isLoading;
  const others = matches.value?.filter((match) => match.id !== image?.id) ?? [];
  const isFar = method === "descriptor" && !isSearching && !marks && !copies.value?.length && others[0]?.score < CLOSE[text ? "words" : "image"];
  return html`
    <section class="panel query">
      ${query.source && html`<${Picture} source=${query.source} alt="The query" />`}
      <div class="grow">
        <h1>${text ? `“${text}”` : (file?.name ?? fileName(image.path))}</h1>
        ${image && html`<p class="soft">${image.path}</p>`}
        ${scene.value && html`<${Scene} ...${scene.value} />`}
        ${values.label && !label && html`<p class="error">No image has the label “${values.label}” any more, so all are searched.</p>`}
        <div class="row">
          ${!text && html`<${Choice} name="Method" options=${METHODS} value=${method} onChange=${(chosen) => amend({ method: chosen, liked: null, disliked: null })} />`}
          ${Object.keys(labels).length > 0 && html`<${Choice} name="Label" value=${label ?? ""} onChange=${(chosen) => amend({ label: chosen || null })}
            options=${[["", "Any label"], ...Object.keys(labels).map((each) => [each, each])]} />`}
          ${method === "descriptor" && html`<${Button} off=${!marks} onClick=${() => amend({ liked: null, disliked: null })}>Clear ${marks ? count(marks, "mark") : "marks"}<//>`}
          <${Pickers} text=${text} />
          <span id="searching" class="soft" role="status">${isSearching && "Searching…"}</span>
        </div>
      </div>
    </section>
    ${copies.value?.length > 0 && html`<${Copies} copies=${copies.value} query=${query} />`}
    ${method === "copies" && !copies.value?.length && (copies.value && !isSearching ? html`<${Empty}>The collection has no copy or source of this picture.<//>` : html`<${Waiting} loaded=${copies} />`)}
    ${method !== "copies" && (matches.error || !matches.value ? html`<${Waiting} loaded=${matches} />` : html`
      <h2>${isFar ? "Nothing is close. These are the least far." : "Images that look alike"}</h2>
      ${copies.error && html`<p class="error">Copies were not looked for: ${copies.error.message}</p>`}
      <${Matches} matches=${matches.value} isLoading=${matches.isLoading} k=${Number(k)} ...${{ query, method, label, liked, disliked }} />`)}`;
}

async function dropLostMarks(liked, disliked) {
  const held = async (ids) => (await Promise.all(ids.map((id) => call("GET", imagePath(id)).catch(unlessGone)))).filter(Boolean).map((each) => each.id);
  const left = { liked: await held(liked), disliked: await held(disliked) };
  if (left.liked.length + left.disliked.length === liked.length + disliked.length) return;
  notify("A marked image has left the collection, so its mark is dropped.");
  amend(left);
}

function Scene({ top, unknown, stale }) {
  const [best, ...others] = top.map((guess) => `${guess.label} ${percent(guess.confidence)}`);
  return html`<p id="scene">
    ${unknown ? html`<b>Unknown scene.</b> Nearest: ${best}` : html`Predicted scene: <b>${best}</b>`}
    <span class="soft">${[...others, stale && "The model is older than the labels"].filter(Boolean).map((each) => ` · ${each}`)}</span>
  </p>`;
}

function Copies({ copies, query }) {
  const isPart = ([left, top, right, bottom]) => (right - left) * (bottom - top) < 0.9 * query.width * query.height;
  return html`<h2>Verified copies and sources</h2>
    <div class="cards" id="copies">${copies.map((match) => html`
      <${Card} key=${match.id} image=${match} heading=${match.kind} href=${address("search", { id: match.id })} picture=${match}
        lines=${html`<span>${match.reason}</span>`}>
        ${query.source && isPart(match.query_box) && html`<span class="inset">In the query: <${Picture} ...${query} box=${match.query_box} /></span>`}
      <//>`)}
    </div>`;
}

function Matches({ matches, isLoading, query, method, label, liked, disliked, k }) {
  const [[viewed, setViewed], [cornered, setCornered]] = [useState(), useState()];
  const [cards, lastFocus] = [useRef(), useRef()];
  const details = useLoaded("viewed", matches[viewed] ? [matches[viewed].id] : null, (signal) => call("GET", imagePath(matches[viewed].id), { signal }));

  // A button that goes, or moves, hands the focus to the same one of the card that is now in its place.
  useLayoutEffect(() => {
    const [index, name] = lastFocus.current ?? [];
    if (name && document.activeElement === document.body) cards.current.children[Math.min(index, matches.length - 1)]?.querySelector(name)?.focus({ preventScroll: true });
  }, [matches]);

  // The marks are read from the address, so quick clicks add up.
  function mark(list, match, index) {
    const without = (name) => listOf(state.route.values[name]).filter((each) => each !== match.id);
    const isOn = listOf(state.route.values[list]).includes(match.id);
    lastFocus.current = [index, `[name=${list}]`];
    amend({ liked: without("liked"), disliked: without("disliked"), ...(!isOn && { [list]: [...without(list), match.id] }) });
  }

  const showMore = () => [(lastFocus.current = [matches.length, "a"]), amend({ k: Math.min(2 * k, 10_000) })];
  const markButton = (text, list, marked, match, index) => html`<${Button} name=${list} title="${text} like this"
    aria-pressed=${String(marked.includes(match.id))} onClick=${() => mark(list, match, index)}>${text}<//>`;
  const score = (match) => (method === "corner-pairs" ? match.score : match.score.toFixed(3));
  return html`
    <div class="cards" id="results" ref=${cards} aria-busy=${String(isLoading)}>${matches.map((match, index) => html`
      <${Card} key=${match.id} image=${match} picture=${{ loading: "lazy" }} heading="${score(match)} ${match.label ?? ""}" href=${address("search", { id: match.id, method, label })}>
        <div class="row">
          ${method === "descriptor" ? [markButton("More", "liked", liked, match, index), markButton("Less", "disliked", disliked, match, index)]
            : html`<${Button} onClick=${() => setCornered(match)}>Corners<//>`}
          <${Button} onClick=${() => setViewed(index)}>View<//>
        </div>
      <//>`)}
    </div>
    ${!matches.length && html`<${Empty}>Nothing matches.<//>`}
    ${(isLoading ? k > SHOWN : matches.length >= k) && html`<${Button} off=${isLoading} onClick=${showMore}>Show more<//>`}
    ${cornered && html`<${Corners} query=${query} match=${cornered} onClose=${() => setCornered()} />`}
    ${matches[viewed] && html`<${Viewer} image=${details.value?.id === matches[viewed].id ? details.value : matches[viewed]} index=${viewed} total=${matches.length}
      onMove=${setViewed} onClose=${() => setViewed()} />`}`;
}
