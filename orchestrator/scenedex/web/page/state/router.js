// The address names a view and its values. Each entry of the browser's history has a memory, which Back brings back.

import { encode } from "../client.js";
import { useLayoutEffect } from "../html.js";
import { state, update } from "./store.js";

const REMEMBERED = 30; // Entries.
const memories = new Map();

export const address = (view, values = {}) => `#/${view}${encode(values)}`;

export function go(view, values) {
  history.pushState(null, "", address(view, values));
  readAddress();
}

// Changes some values, and stays in the same entry.
export function amend(changes) {
  history.replaceState(history.state, "", address(state.route.view, { ...state.route.values, ...changes }));
  readAddress();
}

export function readAddress() {
  if (!history.state) history.replaceState(`${Date.now()} ${Math.random()}`, "");
  const memory = memories.get(history.state) ?? {};
  memories.delete(history.state);
  memories.set(history.state, memory);
  if (memories.size > REMEMBERED) memories.delete(memories.keys().next().value);
  const [, view, query] = location.hash.match(/^#\/(\w*)\??(.*)/s) ?? [];
  const given = new URLSearchParams(query);
  const values = Object.fromEntries([...given.keys()].map((name) => [name, given.getAll(name).length > 1 ? given.getAll(name) : given.get(name)]));
  update({ route: { view, values, memory } });
}

export const listOf = (value) => [value ?? []].flat();

// Loads a value once for each `key`, and remembers it. While it loads again, the last value stays.
// With a null key it does nothing.
export function useLoaded(name, key, load) {
  const slot = (state.route.memory[name] ??= {});
  const wanted = JSON.stringify(key);
  useLayoutEffect(() => {
    if (key === null || (slot.key === wanted && !slot.error)) return;
    const leaving = new AbortController();
    const settle = (outcome) => {
      if (!leaving.signal.aborted) update(void Object.assign(slot, outcome, { key: wanted, progress: null }));
    };
    const show = (progress) => update(void (slot.progress = progress));
    load(leaving.signal, show).then((value) => settle({ value, error: null }), (error) => settle({ error }));
    return () => leaving.abort();
  }, [slot, wanted, slot.attempt]);
  const retry = () => update(void Object.assign(slot, { key: null, error: null, attempt: (slot.attempt ?? 0) + 1 }));
  const isLoading = key !== null && slot.key !== wanted;
  return { value: slot.value, error: isLoading ? null : slot.error, progress: slot.progress, isLoading, retry };
}
