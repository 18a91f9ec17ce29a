// Jobs that this page starts. Each name has one at a time, which goes on while other views are shown.

import { call, follow } from "../client.js";
import { refresh, state, update } from "./store.js";

export const workOf = (name) => state.work[name] ?? {};

// Gives the finished job, or nothing if it failed or one of this name is running.
export async function start(name, options) {
  if (workOf(name).progress) return;
  const set = (work) => update({ work: { ...state.work, [name]: work } });
  set({ progress: "Starting…" });
  try {
    const job = await follow(await call("POST", name, options), (progress) => set({ progress }));
    await refresh();
    set({ job });
    return job;
  } catch (error) {
    set({ error });
  }
}
