// Addresses, and calls to the API.

export function encode(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const address = (view, values = {}) => `#/${view}${encode(values)}`;

export function go(view, values) {
  const before = location.href;
  location.hash = address(view, values);
  if (location.href === before) dispatchEvent(new Event("hashchange"));
}

export async function call(method, path, { query = {}, json, file, signal, headers = {} } = {}) {
  let body;
  if (file) (body = new FormData()).append("image", file);
  if (json) [body, headers] = [JSON.stringify(json), { "Content-Type": "application/json" }];
  const response = await fetch(`api/${path}${encode(query)}`, { method, body, headers, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer?.error ?? `The server answered ${response.status}.`), { status: response.status });
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const isOpen = (job) => ["queued", "running"].includes(job.state);

export function progress(job) {
  const steps = job.stage && `${job.stage}: ${job.done}${job.total ? ` of ${job.total}` : ""}`;
  return job.message || steps || (job.state === "queued" ? "Waiting for another job…" : "Working…");
}

// Wait for a job's end, and give its result.
export async function follow(job, show, signal) {
  for (let wait = 50; ; wait = Math.min(2 * wait, 800)) {
    job = await call("GET", `jobs/${encodeURIComponent(job.id)}`, { signal });
    if (job.state === "done") return job.result;
    if (!isOpen(job)) throw new Error(`The job ${job.state === "failed" ? "failed" : "was cancelled"}: ${job.message}`);
    show(progress(job));
    await pause(wait);
  }
}
