// Start ingests, and watch jobs, workers and failed files.

import { call, isOpen, progress } from "../client.js";
import { Button, Table } from "../components/basics.js";
import { History } from "../components/history.js";
import { Ingest } from "../components/ingest.js";
import { number, when } from "../format.js";
import { html, useEffect, useState } from "../html.js";
import { state } from "../state/store.js";

const JOBS = 12; // That have ended.

export function Activity() {
  const { status, work } = state;
  const [jobs, setJobs] = useState([]);
  const readJobs = () => call("GET", "jobs").then(setJobs, () => {}); // The poll reports an outage.
  useEffect(() => void readJobs(), [status, work]);
  const runs = status.runs.map((run) => [run.id, when(1000 * run.started), run.state, number(run.files), number(Math.round(run.per_second))]);
  const panel = (title, content) => content && html`<section key=${title} class="panel"><h2>${title}</h2>${content}</section>`;
  return html`
    <h1 class="unseen">Activity</h1>
    ${panel("Add images", html`<${Ingest} />`)}
    ${panel("Jobs", jobs.length > 0 && html`<${Jobs} jobs=${jobs} onChange=${readJobs} />`)}
    ${panel("Edits", html`<${History} />`)}
    ${panel("Ingests", runs.length > 0 && html`<${Table} headings=${["Started", "State", "Files", "Files a second"]} rows=${runs} />`)}
    ${panel("Workers", html`<${Workers} cluster=${status.cluster} />`)}
    ${panel("Failed files", status.failed > 0 && html`
      <${Table} headings=${["File", "Cause"]} rows=${status.failures.map(({ path, cause }) => [path, path, cause])} />
      ${status.failed > status.failures.length && html`<p><code>scenedex status --failed</code> names the rest.</p>`}`)}`;
}

function Jobs({ jobs, onChange }) {
  const cancel = (job) => html`<${Button} onClick=${() => call("DELETE", `jobs/${job.id}`).then(onChange)}>Cancel<//> ${progress(job)}`;
  const rows = jobs.filter((job, at) => isOpen(job) || at < JOBS).map((job) => [
    job.id, [job.kind, ...job.sources].join(" "), when(1000 * job.created), job.state,
    isOpen(job) ? cancel(job) : [job.summary, job.message].filter(Boolean).join(". "),
  ]);
  return html`<${Table} headings=${["Job", "Started", "State", "Outcome"]} rows=${rows} />`;
}

function Workers({ cluster }) {
  if (!cluster) return html`<p class="soft">There is no broker, so work runs on this machine.</p>`;
  if (cluster.error) return html`<p class="error">${cluster.error}</p>`;
  const list = (counts) => Object.entries(counts).map(([queue, size]) => `${queue} ${size}`).join(", ");
  return html`<p>Waiting: ${list(cluster.queues)}</p>
    ${cluster.workers.length
      ? html`<${Table} headings=${["Worker", "Slots", "Busy"]} rows=${cluster.workers.map(({ name, slots, busy }) => [name, name, list(slots), busy])} />`
      : html`<p class="error">No worker is running. Set SCENEDEX_BROKER as for this server, and start one with <code>scenedex worker</code>.</p>`}`;
}
