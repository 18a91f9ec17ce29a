// Calls to the API.

export function encode(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const imagePath = (id) => `images/${encodeURIComponent(id)}`;
export const thumbnail = (id) => `api/${imagePath(id)}/thumbnail`;

// An error has the answer's `status`, or none if there was no answer.
export async function request(method, path, { query = {}, json, file, signal, headers = {} } = {}) {
  let body;
  if (file) (body = new FormData()).append("image", file);
  if (json) [body, headers] = [JSON.stringify(json), { ...headers, "Content-Type": "application/json" }];
  const response = await fetch(`api/${path}${encode(query)}`, { method, body, headers, signal }).catch(unanswered);
  if (response.ok) return response;
  const { error = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(response.status === 401 ? "Sign in again." : error), { status: response.status });
}

export async function call(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json().catch(unanswered);
}

export function unanswered(error) {
  throw error.name === "AbortError" ? error : new Error("The server does not answer.");
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const isOpen = (job) => ["queued", "running"].includes(job.state);

export function progress(job) {
  const steps = job.stage && `${job.stage}${job.total > 1 ? `: ${job.done} of ${job.total}` : job.done ? `: ${job.done}` : "…"}`;
  return job.message || steps || (job.state === "queued" ? "Waiting for another job…" : "Working…");
}

// Waits for a job's end, through any outage, and gives the job without its result.
export async function follow(job, show, signal) {
  for (let wait = 50; isOpen(job); wait = Math.min(2 * wait, 800)) {
    show(progress(job));
    await pause(wait);
    job = await call("GET", `jobs/${job.id}`, { query: { result: false }, signal }).catch((error) => {
      if (error.name === "AbortError" || error.status < 429) throw error;
      return { ...job, message: error.message };
    });
  }
  if (job.state !== "done") throw new Error(`The job ${job.state === "failed" ? "failed" : "was cancelled"}: ${job.message}`);
  return job;
}
