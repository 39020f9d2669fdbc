/** TypeScript's compiler. An import would pass its 9 MB through Bun's transpiler, at four times the cost. */

import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { runInThisContext } from "node:vm";
import type TS from "typescript";

const path = require.resolve("typescript");

/** The `node_modules` that holds the compiler, and the types of Node and Bun. */
export const packages: string = resolve(path, "../../..");

const source = `(function (module, require, __filename, __dirname) {${readFileSync(path, "latin1")}\n})`;
const loaded = { exports: {} };
runInThisContext(source, { filename: path })(loaded, require, path, dirname(path));

export const ts = loaded.exports as typeof TS;
