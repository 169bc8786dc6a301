// Shows the OpenAPI description.
import { byId, make } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const nameOf = (schema) => schema.$ref.split("/").pop();

function typeOf(schema) {
  if (schema.$ref) return nameOf(schema);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map to ${typeOf(schema.additionalProperties)}`;
  return schema.contentMediaType || schema.format === "binary" ? "file" : schema.type ?? "any";
}

const row = (name, type, note) =>
  make("li", {}, make("code", {}, name), type, " ", make("span.soft", {}, note));
const part = (title, rows) => (rows.length ? [make("h3", {}, title), make("ul", {}, rows)] : []);
const fields = (schema) =>
  Object.entries(schema.properties).map(([name, of]) => row(name, typeOf(of), of.description));

function operation(path, method, { description, parameters = [], requestBody, responses }) {
  const [kind, body] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  const outcomes = Object.entries(responses).map(([status, { content, description }]) =>
    row(status, content ? typeOf(Object.values(content)[0].schema) : "", description));
  return make("article", {},
    make("h2", {}, `${method.toUpperCase()} ${path}`),
    make("p", {}, description),
    part("Parameters", parameters.map((one) => row(one.name, typeOf(one.schema), `in the ${one.in}`))),
    part(`Body, ${kind}`, body ? fields(api.components.schemas[nameOf(body.schema)]) : []),
    part("Responses", outcomes));
}

byId("operations").append(
  ...Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => operation(path, method, details))),
  ...Object.entries(api.components.schemas)
    .filter(([name]) => !name.startsWith("Body_"))
    .map(([name, schema]) => make("article", {}, make("h2", {}, name), make("ul", {}, fields(schema)))),
);
