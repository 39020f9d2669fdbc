/** Parses one compose file. Bun's own parser drops `!reset` and `!override`, and reads 0440 as 440. */

import type * as YAML from "yaml";
import { SuiteError } from "../../core/source/problem";
import type { Location } from "../../core/wire";
import { Field, type FieldOrigin } from "./field";
import { plainScalar } from "./scalar";
import { readText } from "./text";

/** Aliases of aliases can multiply without end. */
const MOST_VALUES = 200_000;

/** One field for each YAML document. `expand` gets each string, to replace its variables. */
export function readDocuments(file: string, folder: string, expand: (text: Field) => Field): Field[] {
  // Loaded on first use, since every fork copies the harness's memory.
  const yaml: typeof YAML = require("yaml");
  const text = readText(file);
  const [lines, lineCounter] = [text.split("\n"), new yaml.LineCounter()];
  const locate = (offset = 0): Location => {
    const { line, col } = lineCounter.linePos(offset);
    return {
      file,
      line: Math.max(line, 1),
      column: Math.max(col, 1),
      text: lines[line - 1]?.slice(0, 500) ?? null,
    };
  };
  let values = 0;

  const convert = (document: YAML.Document, node: unknown, origin: FieldOrigin, above: unknown[]): Field => {
    const field = new Field(null, origin);
    if (++values > MOST_VALUES) field.fail("makes the file too large", "use fewer aliases of aliases");
    if (above.includes(node)) field.fail("contains itself", "move the alias out of its own anchor");
    if (yaml.isAlias(node)) {
      const target = node.resolve(document);
      if (!target) field.fail(`uses *${node.source}, which is not defined`, `put &${node.source} above it`);
      return convert(document, target, origin, above);
    }
    if (!yaml.isNode(node)) return field;
    if (node.tag === "!reset") return new Field(null, { ...origin, tag: node.tag });
    const own: FieldOrigin = node.tag === "!override" ? { ...origin, tag: node.tag } : origin;
    const inner = (child: unknown, name: string, at: unknown): Field => {
      const location = yaml.isNode(at) ? locate(at.range?.[0]) : origin.location;
      return convert(document, child, { name, location, folder }, [...above, node]);
    };
    if (yaml.isSeq(node)) {
      const items = node.items.map((item, index) => inner(item, `${origin.name}[${index}]`, item));
      return new Field(
        items.filter((item) => item.origin.tag !== "!reset"),
        own,
      );
    }
    if (yaml.isMap(node)) {
      const entries = new Map<string, Field>();
      for (const { key, value } of node.items) {
        const name = yaml.isScalar(key)
          ? String(key.value)
          : field.fail("has a key that is no string", "put it in quotes");
        if (name !== "<<") {
          entries.set(name, inner(value, field.get(name).origin.name, key));
          continue;
        }
        // The mapping's own keys win, then the earlier of several merged ones.
        const merged = (yaml.isSeq(value) ? value.items : [value]).map((part) =>
          inner(part, origin.name, key),
        );
        for (const [name, entry] of merged.flatMap((part) => part.entries())) {
          if (!entries.has(name)) entries.set(name, entry);
        }
      }
      return new Field(entries, own);
    }
    if (!yaml.isScalar(node)) return field;
    const source = String(node.value ?? "");
    const isPlain = node.type === "PLAIN" && node.tag !== "tag:yaml.org,2002:str";
    const { value, isNumber } = isPlain ? plainScalar(source) : { value: source, isNumber: false };
    const scalar = new Field(value, { ...own, isNumber });
    return value === null ? scalar : expand(scalar);
  };

  const options = { schema: "failsafe", resolveKnownTags: false, lineCounter, prettyErrors: false };
  return yaml.parseAllDocuments(text, options).map((document) => {
    const [error] = document.errors;
    if (error) {
      const help = "check the indentation and the quotes there";
      throw new SuiteError(`${file} is not valid YAML: ${error.message}`, help, locate(error.pos[0]));
    }
    return convert(document, document.contents, { name: "", location: locate(), folder }, []);
  });
}
