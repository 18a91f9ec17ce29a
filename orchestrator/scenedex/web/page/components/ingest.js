// The form that starts an ingest, and says how it ended.

import { shellWord } from "../format.js";
import { html } from "../html.js";
import { start, workOf } from "../state/jobs.js";
import { state } from "../state/store.js";
import { Form } from "./basics.js";

export function Ingest() {
  const { roots, store } = state.service;
  const { progress, job, error } = workOf("ingest");
  if (!roots.length) {
    return html`<p>Run <code>scenedex ingest FOLDER --store ${shellWord(store)}</code>, and the images appear here.</p>
      <p class="soft">To ingest from this page, start the server with <code>--root FOLDER</code>.</p>`;
  }
  const ingest = ({ source, folders }) => start("ingest", { json: { sources: [source.trim()], labels: folders ? "folders" : null } });
  return html`<${Form} onSubmit=${ingest}>
    <div class="row">
      <input class="grow" name="source" aria-label="Source" list="roots" defaultValue=${roots[0]} required />
      <datalist id="roots">${roots.map((root) => html`<option value=${root} />`)}</datalist>
      <label><input type="checkbox" name="folders" /> Folder names are labels</label>
      <button class="primary" aria-disabled=${progress ? "true" : null}>Ingest</button>
    </div>
    <p id="ingested" class=${error ? "error" : "soft"} role="status">${progress ?? error?.message ?? (job && `Done: ${job.summary}. ${job.message}`)}</p>
  <//>`;
}
