// Small parts that every view uses.

import { html, useLayoutEffect, useRef } from "../html.js";
import { start, workOf } from "../state/jobs.js";
import { report, state } from "../state/store.js";

// The second click of a double click does nothing, since it may land on something new, and nor does a held key, unless the button `repeats`.
// One that is `off` stays focusable, so that focus is never lost to it.
export function Button({ onClick, off, repeats, children, ...attributes }) {
  const click = async (event) => {
    if (!off && (repeats || event.detail < 2)) await Promise.try(onClick, event).catch(report);
  };
  const ignoreHeld = (event) => event.repeat && !repeats && event.key === "Enter" && event.preventDefault();
  return html`<button type="button" aria-disabled=${off ? "true" : null} onClick=${click} onKeyDown=${ignoreHeld} ...${attributes}>${children}</button>`;
}

// `onSubmit` gets the fields by name, and the form.
export function Form({ onSubmit, children, ...attributes }) {
  const submit = (event) => {
    event.preventDefault();
    Promise.try(onSubmit, Object.fromEntries(new FormData(event.currentTarget)), event.currentTarget).catch(report);
  };
  const ignoreSecond = (event) => event.detail > 1 && event.target.type === "submit" && event.preventDefault();
  return html`<form onSubmit=${submit} onClick=${ignoreSecond} ...${attributes}>${children}</form>`;
}

export function Choice({ name, options, value, onChange }) {
  return html`<select aria-label=${name} value=${value} onChange=${(event) => onChange(event.target.value)}>
    ${options.map(([each, text]) => html`<option key=${each} value=${each}>${text}</option>`)}
  </select>`;
}

export function JobButton({ name, options, onDone, children, ...attributes }) {
  const { progress, error } = workOf(name);
  const run = async () => (await start(name, options)) && onDone?.();
  return html`
    <${Button} off=${progress} onClick=${run} ...${attributes}>${children}<//>
    <span class=${error ? "error" : "soft"} role="status">${progress ?? error?.message}</span>`;
}

export const Empty = ({ children }) => html`<div class="empty">${children}</div>`;

// What stands in for a value of `useLoaded` that is not there.
export function Waiting({ loaded, children }) {
  if (!loaded.error) return html`<div class="empty" role="status">${loaded.progress ?? "Loading…"}</div>`;
  return html`<div class="panel"><p class="error" role="alert">${loaded.error.message}</p>
    <div class="row"><${Button} onClick=${loaded.retry}>Try again<//>${children}</div></div>`;
}

export function Dialog({ title, onClose, children, ...attributes }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const before = document.activeElement;
    dialog.current.showModal();
    return () => queueMicrotask(() => before.isConnected && before.focus({ preventScroll: true }));
  }, []);
  return html`<dialog ref=${dialog} aria-label=${title} onClose=${onClose} ...${attributes}>
    <div class="row"><h2 class="grow cut" title=${title}>${title}</h2><${Button} onClick=${onClose}>Close<//></div>
    ${children}
  </dialog>`;
}

// A row is its key, and then its cells.
export function Table({ headings, rows }) {
  return html`<table>
    <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
    <tbody>${rows.map(([key, ...cells]) => html`<tr key=${key}>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
  </table>`;
}

// For the inputs that have list="labels".
export const LabelSuggestions = () => html`<datalist id="labels">${Object.keys(state.status.labels).slice(0, 2000).map((label) => html`<option key=${label} value=${label} />`)}</datalist>`;

export const Facts = ({ facts, ...attributes }) => html`<dl ...${attributes}>
  ${Object.entries(facts).map(([name, value]) => (value || value === 0) && html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}
</dl>`;
