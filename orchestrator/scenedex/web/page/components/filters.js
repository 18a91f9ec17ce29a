// The filters and the orders of `list`, beside the grid. Each count is what choosing it gives.

import { number } from "../format.js";
import { html, useState } from "../html.js";
import { address, go, listOf } from "../state/router.js";
import { state } from "../state/store.js";
import { Choice, Form } from "./basics.js";

const LISTED = 12; // Of each kind, before the rest are behind a search.
const ORDERS = { "": "As added", path: "Path", label: "Label", "-date": "Newest", date: "Oldest", "-pixels": "Most pixels", pixels: "Fewest pixels",
  "-size": "Largest file", size: "Smallest file", "-outlier_score": "Most unusual", format: "Format", camera: "Camera", split: "Split", cluster: "Cluster",
  "-taken": "Last taken", "-modified": "Last modified", "-width": "Widest", "-height": "Tallest", "-frames": "Most frames" };
const FIELDS = [["containing", "Path contains", "search"], ["under", "In the folder (its whole path)", "search"], ["after", "From the day", "date"],
  ["before", "Before the day", "date"], ["min_side", "Least side in pixels", "number"]];
const NO_VIEW = { label: null, unlabelled: null, show: null, name: null };

export function Filters({ values, counts }) {
  const { status } = state;
  const link = (text, size, isOn, changes) => ({ text, size, isOn, href: address("browse", { ...values, ...changes }) });
  const options = (name, sizes = {}, title = String) => Object.entries({ ...(values[name] && { [values[name]]: 0 }), ...sizes })
    .filter(([each, size]) => size || each === values[name])
    .map(([each, size]) => link(title(each), size, each === values[name], { ...(name === "label" && NO_VIEW), [name]: each === values[name] ? null : each }));
  const views = [
    link("All", counts?.any_label, !Object.keys(NO_VIEW).some((name) => values[name]), NO_VIEW),
    link("Unlabelled", counts?.unlabelled, values.unlabelled, { ...NO_VIEW, unlabelled: true }),
    link("Worth labelling", null, values.show === "sample", { ...NO_VIEW, show: "sample" }),
    ...(status.model?.classes ? [
      link("Guesses", counts?.unlabelled, values.show === "guesses", { ...NO_VIEW, show: "guesses" }),
      link("Doubtful labels", null, values.show === "suspects", { ...NO_VIEW, show: "suspects" }),
    ] : []),
  ];
  const filter = (fields) => go("browse", { ...values, ...Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, text.trim() || null])) });
  const suggest = ({ names }) => go("browse", { name: names.split(",").map((each) => each.trim()).filter(Boolean) });
  const hasOwnOrder = values.show || values.name;
  return html`
    <${Links} title="Show" links=${views} />
    ${!hasOwnOrder && html`<label>Order <${Choice} name="Order" value=${values.sort ?? ""} onChange=${(sort) => go("browse", { ...values, sort: sort || null })}
      options=${Object.entries({ ...ORDERS, ...(values.issue && { "": "Worst first" }) })} /></label>`}
    <${Links} title="Labels" links=${options("label", counts?.labels)} />
    <${Links} title="Issues" links=${options("issue", counts?.issues)} />
    <${Links} title="Splits" links=${options("split", counts?.splits)} />
    <${Links} title="Clusters" links=${options("cluster", counts?.clusters, (each) => `Cluster ${each}`)} />
    <${Form} class="fields" onSubmit=${filter}>
      ${FIELDS.map(([name, title, type]) => html`<label>${title} <${Field} ...${{ name, type }} value=${values[name]} /></label>`)}
      <button>Filter</button>
    <//>
    ${status.words && html`<${Form} class="fields" onSubmit=${suggest}>
      <label>Suggest images for <${Field} name="names" placeholder="beach, forest" required value=${listOf(values.name).join(", ")} /></label>
    <//>`}`;
}

// What is typed stays until the address changes.
function Field({ value = "", ...attributes }) {
  const [typed, setTyped] = useState({});
  const { route } = state;
  return html`<input value=${typed.route === route ? typed.text : value} onInput=${(event) => setTyped({ route, text: event.target.value })} ...${attributes} />`;
}

function Links({ title, links }) {
  const [sought, setSought] = useState("");
  const fitting = links.filter(({ text }) => links.length <= LISTED || text.toLowerCase().includes(sought.toLowerCase()));
  const shown = fitting.filter(({ isOn }, at) => isOn || at < 10 * LISTED);
  return links.length > 0 && html`<section>
    <h2>${title}</h2>
    ${links.length > LISTED && html`<input type="search" aria-label="Find among the ${title.toLowerCase()}" placeholder="Find" value=${sought} onInput=${(event) => setSought(event.target.value)} />`}
    <ul>${shown.map(({ text, size, isOn, href }) => html`<li key=${text}>
      <a href=${href} aria-current=${isOn ? "true" : null} title=${text}><span class="cut">${text}</span> <span>${size != null && number(size)}</span></a>
    </li>`)}</ul>
    ${fitting.length > shown.length && html`<small>and ${number(fitting.length - shown.length)} more</small>`}
  </section>`;
}
