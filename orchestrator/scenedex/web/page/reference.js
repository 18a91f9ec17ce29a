// The OpenAPI description, for people.

import { fill, h } from "./dom.js";

export async function reference({ main, signal }) {
  const api = await (await fetch("openapi.json", { signal })).json();
  const resolve = (schema) => (schema?.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);
  const fields = (content) => {
    const schema = resolve(Object.values(content ?? {})[0]?.schema);
    const names = Object.keys((resolve(schema?.items) ?? schema)?.properties ?? {}).join(", ");
    return names && (schema.items ? `[{${names}}]` : `{${names}}`);
  };
  const line = (name, text) => text && h("p", {}, h("span", { class: "soft" }, `${name}: `), h("code", {}, text));
  const parameter = ({ name, schema }) => name + (schema.enum ? `=${schema.enum.join("|")}` : schema.default > 0 ? `=${schema.default}` : "");

  fill(main,
    h("h1", {}, `HTTP API ${api.info.version}`),
    h("p", {}, "An error is ", h("code", {}, "{error}"), " with its status. ", h("a", { href: "openapi.json" }, "openapi.json"), " has every type and limit."),
    Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, route]) =>
      h("section", { class: "panel" },
        h("h2", {}, h("code", {}, `${method.toUpperCase()} ${path}`)),
        h("p", {}, route.description.split("`").map((text, at) => (at % 2 ? h("code", {}, text) : text))),
        line("Query", route.parameters?.filter((each) => each.in === "query").map(parameter).join(", ")),
        line(Object.keys(route.requestBody?.content ?? {})[0], fields(route.requestBody?.content)),
        line("Answer", fields(Object.values(route.responses)[0].content))))));
}
