/** Splits what `apply` is given into objects. */

import { Input } from "../../../core/source/input";
import type { Identity } from "./client";

export interface Manifest {
  about: Identity;
  /** YAML goes as it was written: the server reads `0644` and `yes` as kubectl does, and Bun doesn't. */
  text: string;
}

export function readManifests(given: Input): Manifest[] {
  const manifests = typeof given.value === "string" ? fromYaml(given) : fromValue(given);
  if (manifests.length === 0) given.fail("has no object", "give an object, an array of them, or YAML");
  return manifests;
}

function fromValue(value: Input, text?: string): Manifest[] {
  if (Array.isArray(value.value)) return value.list(fromValue).flat();
  value.entries();
  if (value.get("kind").value === "List") return value.get("items").list(fromValue).flat();
  return [{ about: readIdentity(value, value.get("metadata")), text: text ?? JSON.stringify(value.value) }];
}

/** A helper's argument has the fields of `metadata` beside the others. */
export function readKind(object: Input, metadata: Input = object): Identity {
  return {
    apiVersion: object.get("apiVersion").string(),
    kind: object.get("kind").string(),
    metadata: { namespace: metadata.get("namespace").optional((field) => field.string()) ?? undefined },
  };
}

export function readIdentity(object: Input, metadata: Input = object): Identity {
  const about = readKind(object, metadata);
  about.metadata.name = metadata.get("name").string();
  return about;
}

function fromYaml(yaml: Input): Manifest[] {
  // Loaded on first use, since every fork copies the harness's memory.
  const { parseAllDocuments }: typeof import("yaml") = require("yaml");
  const starts = parseAllDocuments(yaml.text()).map(({ range }) => range[0]);
  return starts.flatMap((start, index) => {
    // Up to the next one: a document's own range may end at its first mistake.
    const text = yaml.text().slice(start, starts[index + 1]);
    let value: unknown;
    try {
      value = Bun.YAML.parse(text);
    } catch (error) {
      yaml.fail(`is not YAML in document ${index + 1}: ${(error as Error).message}`, "correct that document");
    }
    if (value === null || value === undefined) return [];
    if (typeof value === "string") yaml.expected("YAML", "for a file, write apply(await ctx.readFile(path))");
    return fromValue(Input.argument(`document ${index + 1} of apply`, value), text);
  });
}
