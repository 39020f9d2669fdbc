/** The example, and the changes that are made to it. */

import { cpSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  addition,
  anywhereInCode,
  BODY,
  deletions,
  type Files,
  inCode,
  insertions,
  inText,
  type Kind,
  OUTSIDE,
  type Place,
  readFiles,
  renames,
  TEMPLATE,
} from "./changes";
import type { Subject } from "./subject";

const EXAMPLE = resolve(import.meta.dir, "../../examples/shop");
const CODE = ["{api,shared,web}/**/*.ts", "shipping/*.py"];
const TEMPLATES = ["templates/*", "shipping/templates/*"];
const DATA = ["data/*", "public/*", "shipping/*.csv"];
const SQL = "db/migrations/*.sql";

/** Before each route, one at a new path or one that takes over its path. */
function routes(code: Files): Place[] {
  const paths = (path = ""): string[] => [path, `${path.replace(/\/$/, "")}/new`];
  const express = insertions(code, /^(\w+\.(?:get|post|put|patch|delete))\("(.+?)"/gm, ([, call, path]) =>
    paths(path).map((at) => `${call}("${at}", (_request, response) => {\n  response.json({});\n});\n\n`),
  );
  const flask = insertions(code, /^(@app\.(?:get|post))\("(.+?)"/gm, ([, call, path]) =>
    paths(path).map((at) => `${call}("${at}")\ndef added():\n    return {}\n\n\n`),
  );
  return [...express, ...flask];
}

function additions(sql: Files, python: Files): Place[] {
  const names = (files: Files, pattern: RegExp): string[] => [
    ...new Set([...files.values()].flatMap((text) => text.match(pattern) ?? [])),
  ];
  const tables = names(sql, /(?<=create table )\w+/g);
  const migration = (statement: string) => addition("db/migrations/006_added.sql", `${statement};\n`);
  const test = [
    'import { expect } from "forkspec";',
    'import { env } from "../index";',
    'env.test("has a basket", async (ctx) => {',
    '  expect((await ctx.fetch("http://api:3000/basket")).status).toBe(200);',
    "});\n",
  ];
  return [
    tables.map((table) => migration(`alter table ${table} add note text`)),
    tables.map((table) => migration(`alter table ${table} rename to old_${table}`)),
    // A module beside the application hides the standard library's of the same name.
    names(python, /(?<=^import )\w+/gm).map((name) => addition(`shipping/${name}.py`, "VERSION = 1\n")),
    ["api", "shared", "web"].map((folder) => addition(`${folder}/added.ts`, "export const VERSION = 1;\n")),
    [
      addition("templates/added.mustache", "<h1>{{shop}}</h1>\n"),
      addition("public/robots.txt", "Disallow:\n"),
    ],
    [addition("forkspec/tests/added.ts", test.join("\n"))],
  ];
}

function kinds(project: string): Kind[] {
  const read = (...globs: string[]): Files => readFiles(project, ...globs);
  const { bodies, constants } = inCode(read(...CODE));
  const application = read(...CODE, ...TEMPLATES, ...DATA, SQL);
  const dockerfiles = read("Dockerfile", "shipping/Dockerfile");
  const prose = read("*.md", "docs/*");
  return [
    { name: BODY, weight: 16, places: bodies },
    { name: "constant", weight: 4, places: constants },
    { name: "added route", weight: 2, places: routes(read(...CODE)) },
    { name: TEMPLATE, weight: 3, places: inText(read(...TEMPLATES, ...DATA)) },
    { name: "SQL", weight: 2, places: inText(read(SQL), /\d+|(?<=')[\w-]+(?=')|(?<=^ {2})\w+/gm) },
    // Only ENV and CMD: an edit to an earlier step would download packages again.
    { name: "Dockerfile", weight: 1, places: inText(dockerfiles, /(?<=^(?:ENV|CMD) .*)\b\w+(?=[" \n])/gm) },
    { name: "added file", weight: 2, places: additions(read(SQL), read("shipping/*.py")) },
    { name: "deleted file", weight: 2, places: deletions(application) },
    { name: "renamed file", weight: 2, places: renames(application) },
    { name: "test helper", weight: 3, places: anywhereInCode(read("forkspec/helpers/*")) },
    { name: "test module", weight: 1, places: anywhereInCode(read("forkspec/tests/*")) },
    {
      name: OUTSIDE,
      weight: 2,
      places: [
        ...inText(prose),
        ...deletions(prose),
        ...renames(prose),
        [addition("NOTES.md", "# Notes\n"), addition("docs/sketch.ts", "export {};\n")],
      ],
    },
  ];
}

export const shop = {
  name: "shop",
  changes: 200,
  contexts: [".", "shipping"],
  targets: { selection: [{ most: 0.35 }, { kind: BODY, most: 0.25 }, { kind: TEMPLATE, most: 0.25 }] },
  assemble(into) {
    const leftOut = [".forkspec", "dist", "node_modules", "forkspec/tsconfig.json"];
    const filter = (path: string): boolean => !leftOut.some((name) => path === join(EXAMPLE, name));
    cpSync(EXAMPLE, into, { recursive: true, filter });
  },
  kinds,
} satisfies Subject;
