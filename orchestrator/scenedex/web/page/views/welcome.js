// What comes before any other view: signing in, and the first ingest.

import { call } from "../client.js";
import { Form } from "../components/basics.js";
import { Ingest } from "../components/ingest.js";
import { html, useState } from "../html.js";
import { retry } from "../state/edits.js";
import { refresh } from "../state/store.js";

export function SignIn() {
  const [error, setError] = useState();
  async function signIn({ token }) {
    try {
      if (!/^[ -~]+$/.test(token.trim())) throw new Error("That is not the token: it has only ASCII characters.");
      await call("POST", "session", { headers: { Authorization: `Bearer ${token.trim()}` } });
      await refresh();
      retry();
    } catch ({ status, message }) {
      setError(status === 401 ? "That is not the token." : message);
    }
  }
  return html`<${Form} class="panel" onSubmit=${signIn}>
    <h1>This server needs its token</h1>
    <div class="row"><input class="grow" type="password" name="token" aria-label="Token" required ref=${(input) => !error && input?.focus()} /><button class="primary">Sign in</button></div>
    <p class="error" role="alert">${error}</p>
  <//>`;
}

export function Welcome() {
  return html`<section class="panel">
    <h1>Add your first images</h1>
    <p>Scenedex reads a folder, an archive or an S3 prefix, and changes none of its files. When that is done, you can search by example here.</p>
    <${Ingest} />
  </section>`;
}
