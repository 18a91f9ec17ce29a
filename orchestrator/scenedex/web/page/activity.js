// Start ingests, and watch jobs, workers and failed files, and undo edits.

import { call, isOpen, pause, progress } from "./client.js";
import { button, fill, h, notify, number, percent, problem, table } from "./dom.js";

const when = (seconds) => new Date(1000 * seconds).toLocaleString([], { dateStyle: "short", timeStyle: "short" });

export async function activity({ main, status, signal }) {
  const parts = ["Collection", "Edits", "Jobs", "Ingests", "Workers", "Failed files"].map((title) => ({ title, element: h("section", { class: "panel" }) }));
  const trouble = h("div");
  fill(main, trouble, parts[0].element, ingestForm(await call("GET", "roots", { signal })), parts.slice(1).map((part) => part.element));

  // A part is redrawn only when it changes, so that focus and selected text stay.
  function draw([jobs, edits]) {
    const contents = [totals(status), editTable(edits), jobTable(jobs), runs(status), workers(status), failures(status)];
    parts.forEach(({ title, element }, at) => {
      const fresh = h("div", {}, h("h2", {}, title), contents[at]);
      element.hidden = !contents[at];
      if (!fresh.isEqualNode(element.firstChild)) fill(element, fresh);
    });
  }

  const read = () => Promise.all([call("GET", "jobs", { signal }), call("GET", "history", { query: { limit: 10 }, signal })]);
  draw(await read());
  (async () => {
    while (await pause(1000), !signal.aborted) {
      try {
        const lists = await read();
        status = await call("GET", "status", { signal });
        draw(lists);
        fill(trouble);
      } catch (error) {
        fill(trouble, problem(error));
      }
    }
  })();
}

function ingestForm(roots) {
  const source = h("input", { class: "grow", "aria-label": "Source", list: "roots", value: roots[0], required: true });
  const folders = h("input", { type: "checkbox" });
  const onsubmit = () => call("POST", "ingest", { json: { sources: [source.value], labels: folders.checked ? "folders" : null } });
  return h("form", { class: "panel", onsubmit }, h("h2", {}, "Add images"), roots.length
    ? h("div", { class: "row" }, source, h("datalist", { id: "roots" }, roots.map((value) => h("option", { value }))),
      h("label", {}, folders, " Folder names are labels"), h("button", { class: "primary" }, "Ingest"))
    : h("p", {}, "Run ", h("code", {}, "scenedex ingest FOLDER"), ", or start the server with ", h("code", {}, "--root FOLDER"), " to ingest from here."));
}

function totals(status) {
  const facts = {
    Images: number(status.images),
    Labels: number(Object.keys(status.labels).length),
    Failed: number(status.failed),
    Features: status.features,
    Stored: `${number(Math.round(status.stored_bytes / 1e5) / 10)} MB`,
    ...(status.model?.accuracy != null && { Accuracy: percent(status.model.accuracy, 1) }),
  };
  return h("dl", {}, Object.entries(facts).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

// The request names its edit. The second click of a double click may land on the next edit's button, and is ignored.
function editTable(edits) {
  const undo = (edit) => button("Undo", async ({ currentTarget, detail }) => {
    if (detail > 1) return;
    currentTarget.disabled = true;
    try {
      notify(`Undone: ${(await call("POST", "undo", { query: { edit: edit.id } })).summary}`);
    } catch (error) {
      currentTarget.disabled = false;
      throw error;
    }
  }, { "data-edit": edit.id });
  return edits.length > 0 && table(["Edit", "Made", ""], edits.map((edit, at) => [
    edit.summary + (edit.erased ? `; ${number(edit.erased)} erased by compact` : ""),
    when(Date.parse(edit.time) / 1000),
    at ? "" : undo(edit),
  ]));
}

function jobTable(jobs) {
  const shown = jobs.filter((job, at) => isOpen(job) || (at < 12 && job.kind !== "predict"));
  return shown.length > 0 && table(["Job", "Started", "State", ""], shown.map((job) => [
    [job.kind, ...job.sources].join(" "),
    when(job.created),
    job.state,
    isOpen(job) ? [button("Cancel", () => call("DELETE", `jobs/${job.id}`)), ` ${progress(job)}`] : job.message,
  ]));
}

function runs(status) {
  return status.runs.length > 0 && table(["Started", "State", "Files", "Files a second"],
    status.runs.map((run) => [when(run.started), run.state, number(run.files), number(Math.round(run.per_second))]));
}

function workers({ cluster }) {
  if (!cluster) return h("p", { class: "soft" }, "There is no broker, so work runs on this machine.");
  if (cluster.error) return h("p", { class: "error" }, cluster.error);
  const list = (counts) => Object.entries(counts).map(([queue, many]) => `${queue} ${many}`).join(", ");
  return [
    h("p", {}, `Waiting: ${list(cluster.queues)}`),
    cluster.workers.length
      ? table(["Worker", "Slots", "Busy"], cluster.workers.map((worker) => [worker.name, list(worker.slots), worker.busy]))
      : h("p", { class: "error" }, "No worker is running. Set SCENEDEX_BROKER as for this server, and start one with ", h("code", {}, "scenedex worker"), "."),
  ];
}

function failures(status) {
  return status.failed > 0 && [
    table(["File", "Cause"], status.failures.map((failure) => [failure.path, failure.cause])),
    status.failed > status.failures.length && h("p", {}, h("code", {}, "scenedex status --failed"), " names the rest."),
  ];
}
