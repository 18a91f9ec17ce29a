// The OpenAPI description, for people: each route with its parameters, and a command that tries it.

import { Waiting } from "../components/basics.js";
import { shellWord } from "../format.js";
import { html } from "../html.js";
import { useLoaded } from "../state/router.js";
import { state } from "../state/store.js";

const EXAMPLES = { ids: ["ID"], keep: ["ID"], sources: ["/photos"], label: "beach", old: "beach", new: "coast", issue: "blurry", name: "beach" };

export function Reference() {
  const loaded = useLoaded("api", [], async (signal) => (await fetch("openapi.json", { signal })).json());
  const api = loaded.value;
  if (!api) return html`<${Waiting} loaded=${loaded} />`;
  const routes = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, route]) => ({ path, method: method.toUpperCase(), route })));
  return html`
    <h1>HTTP API ${api.info.version}</h1>
    <p>An error is <code>{error}</code> with its status. <a href="openapi.json">openapi.json</a> has every type and limit.</p>
    ${routes.map((each) => html`<${Route} schemas=${api.components.schemas} ...${each} />`)}`;
}

function Route({ path, method, route, schemas }) {
  const resolve = (schema) => (schema?.$ref ? schemas[schema.$ref.split("/").pop()] : schema);
  const fieldsOf = (content) => {
    const outer = resolve(Object.values(content ?? {})[0]?.schema);
    const { properties = {}, required = [] } = resolve(outer?.items) ?? outer ?? {};
    return Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }));
  };
  const query = route.parameters?.filter((each) => each.in === "query") ?? [];
  const [body, isForm] = [fieldsOf(route.requestBody?.content), Boolean(route.requestBody?.content["multipart/form-data"])];
  const parameter = ({ name, schema, required }) => html`<code>${name}${schema.enum && `=${schema.enum.join("|")}`}</code>${required && html` <b>(required)</b>`}`;
  const line = (title, parts) => parts.length > 0 && html`<p><span class="soft">${title}: </span>${parts.map((part, at) => [at > 0 && ", ", part])}</p>`;
  return html`<section class="panel">
    <h2><code>${method} ${path}</code></h2>
    <p>${route.description.split("`").map((text, at) => (at % 2 ? html`<code>${text}</code>` : text))}</p>
    ${line("Query", query.map(parameter))}
    ${line(isForm ? "Form" : "JSON body", body.map(parameter))}
    ${line("Answer", fieldsOf(Object.values(route.responses)[0].content).map(({ name }) => html`<code>${name}</code>`))}
    <p><code class="command">${example(method, path, query, body, isForm)}</code></p>
  </section>`;
}

function example(method, path, query, body, isForm) {
  const valueOf = ({ name, schema }) => [name, schema.examples?.[0] ?? EXAMPLES[name] ?? "ID"];
  const needed = (fields) => (fields.some((each) => each.required) ? fields.filter((each) => each.required) : fields.slice(0, 1)).map(valueOf);
  const url = new URL(`.${path.replace("{id}", "ID")}`, location.href);
  url.search = new URLSearchParams(query.filter((each) => each.required).map(valueOf));
  const data = isForm ? ["-F", "image=@photo.jpg"] : body.length ? ["--json", JSON.stringify(Object.fromEntries(needed(body)))] : method === "GET" ? [] : ["-X", method];
  const token = state.service.has_token ? ' -H "Authorization: Bearer $SCENEDEX_TOKEN"' : "";
  return `curl${token} ${[...data, url.href].map(shellWord).join(" ")}`;
}
