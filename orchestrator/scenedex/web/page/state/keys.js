// The labels of the number keys. A key keeps its label through new labels, other views and reloads.

import { state, update } from "./store.js";

const KEYS = 9;
const storageName = () => `keys of ${state.service.store}`;

// Free keys get the labels that have none. A key whose label is gone is freed only by a reload, so it never changes unseen.
export function assignKeys() {
  const { labels } = state.status;
  const stored = () => JSON.parse(localStorage.getItem(storageName()))?.map((label) => (Object.hasOwn(labels, label ?? "") ? label : null));
  const keys = state.keys.length ? state.keys : (stored() ?? Array(KEYS).fill(null));
  const waiting = keys.includes(null) ? Object.keys(labels).filter((label) => !keys.includes(label)) : [];
  if (keys !== state.keys || waiting.length) store(keys.map((label) => label ?? waiting.shift() ?? null));
}

export const labelOfKey = (at) => (Object.hasOwn(state.status.labels, state.keys[at] ?? "") ? state.keys[at] : null);
export const setKey = (at, label) => update(store(state.keys.map((each, index) => (index === at ? label : each === label ? state.keys[at] : each))));
export const renameKey = (old, label) => !state.keys.includes(label) && store(state.keys.map((each) => (each === old ? label : each)));

function store(keys) {
  localStorage.setItem(storageName(), JSON.stringify((state.keys = keys)));
}
