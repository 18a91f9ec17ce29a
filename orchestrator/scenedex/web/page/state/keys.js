// The labels of the number keys. A key keeps its label through new labels, other views and reloads.

import { state, update } from "./store.js";

const KEYS = 9;
const storageName = () => `keys of ${state.service.store}`;

let known = {}; // The labels and their counts when keys were last assigned.

// Free keys get the labels that have none. A key follows its label through a rename, whoever made or undid it.
// One whose label is gone is freed only by a reload, so that it never changes unseen.
export function assignKeys() {
  const { labels } = state.status;
  if (labels === known) return;
  const has = (label) => Object.hasOwn(labels, label ?? "");
  const stored = () => JSON.parse(localStorage.getItem(storageName()))?.map((label) => (has(label) ? label : null));
  const keys = state.keys.length ? state.keys : (stored() ?? Array(KEYS).fill(null));
  const keyless = new Set(Object.keys(labels)).difference(new Set(keys));
  const take = (fits) => [...keyless].find((label) => fits(label) && keyless.delete(label));
  const followed = keys.map((old) => (old && !has(old) && take((label) => !Object.hasOwn(known, label) && labels[label] === known[old])) || old);
  store(followed.map((label) => label ?? take(() => true) ?? null));
  known = labels;
}

export const labelOfKey = (at) => (Object.hasOwn(state.status.labels, state.keys[at] ?? "") ? state.keys[at] : null);
export const setKey = (at, label) => update(store(state.keys.map((each, index) => (index === at ? label : each === label ? state.keys[at] : each))));

function store(keys) {
  localStorage.setItem(storageName(), JSON.stringify((state.keys = keys)));
}
