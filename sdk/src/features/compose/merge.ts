/** How a later file, or a service that `extends` another, changes what came before. */

import type { Field } from "./field";

const REPLACED = /^services\/[^/]+\/(command|entrypoint|healthcheck\/test)$/;
const VARIABLES = /^services\/[^/]+\/(environment|build\/args)\/[^/]+$/;

function mapping(field: Field, entries: [string, Field][]): Field {
  return field.with(new Map(entries));
}

function change(field: Field, changes: Record<string, (inner: Field) => Field>): Field {
  const apply = (key: string, inner: Field): Field =>
    (inner.value !== null && Object.hasOwn(changes, key) && changes[key]?.(inner)) || inner;
  return mapping(
    field,
    field.entries().map(([key, inner]) => [key, apply(key, inner)]),
  );
}

function listed(entry: (item: Field) => [string, Field]): (field: Field) => Field {
  return (field) => (Array.isArray(field.value) ? mapping(field, field.value.map(entry)) : field);
}

export const variables = listed((item) => {
  const [name = "", ...value] = item.text().split("=");
  return [name, item.with(value.length > 0 ? value.join("=") : null)];
});

const list = (field: Field): Field => (typeof field.value === "string" ? field.with([field]) : field);

function named(key: string, field: Field): Field {
  return typeof field.value === "string" ? mapping(field, [[key, field]]) : field;
}

/** Gives each key that has two forms the one in which it merges. */
export function longForm(service: Field): Field {
  return change(service, {
    build: (build) => change(named("context", build), { args: variables, additional_contexts: variables }),
    depends_on: listed((item) => [item.text(), named("condition", item.with("service_started"))]),
    env_file: (files) =>
      files.with(
        list(files)
          .items()
          .map((file) => named("path", file)),
      ),
    environment: variables,
    extends: (base) => named("service", base),
    networks: listed((item) => [item.text(), item.with(null)]),
    sysctls: variables,
    tmpfs: list,
  });
}

/** Lists are joined, so their readers keep the last entry for each target. */
export function merge(base: Field, over: Field, path: string): Field {
  if (over.origin.tag || REPLACED.test(path) || VARIABLES.test(path)) return over;
  if (over.value === null) return base.value === null ? over : base;
  if (Array.isArray(base.value) && Array.isArray(over.value))
    return base.with([...base.value, ...over.value]);
  if (!(base.value instanceof Map && over.value instanceof Map)) return over;
  const merged = new Map(base.value);
  for (const [key, field] of over.value) {
    const earlier = merged.get(key);
    merged.set(key, earlier ? merge(earlier, field, path ? `${path}/${key}` : key) : field);
  }
  return base.with(merged);
}

export function withoutResets(field: Field): Field {
  if (!(field.value instanceof Map)) return field;
  const kept = field.entries().filter(([, inner]) => inner.origin.tag !== "!reset");
  return mapping(
    field,
    kept.map(([key, inner]) => [key, withoutResets(inner)]),
  );
}
