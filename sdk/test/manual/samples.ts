/** Type-checks samples, all in one run of tsc. */

import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, type Sample } from "./pages";

const GIVEN = join(import.meta.dir, "given.ts");
const SDK = {
  forkspec: join(ROOT, "sdk/src/index.ts"),
  "forkspec/components": join(ROOT, "sdk/src/components/index.ts"),
  "forkspec/coverage": join(ROOT, "sdk/src/coverage/index.ts"),
};

/** What goes around a sample that is only fields, by the name of its first. */
const FRAMES: [RegExp, string, string][] = [
  [/^(services|fakes|routes)$/, 'defineEnvironment({ name: "shop", ...{ services: {} },', "});"],
  [/^image$/, 'defineEnvironment({ name: "shop", services: { app: {', "} } });"],
  [
    /^(command|env|ports|readyCheck|volumes|files|tls|coverage)$/,
    'defineEnvironment({ name: "shop", services: { app: { image,',
    "} } });",
  ],
  [/./, 'defineEnvironment({ name: "shop", services: {', "} });"],
];

function framed(code: string): string {
  const field = /^(\w+): /m.exec(code);
  const frame = field && FRAMES.find(([names]) => names.test(field[1] ?? ""));
  if (!frame) return code;
  return `${code.slice(0, field.index)}${frame[1]} ${code.slice(field.index)}${frame[2]}\n`;
}

/** For each name that a fragment may leave undeclared, the import that gives it. */
async function offers(): Promise<Map<string, string>> {
  const all = new Map<string, string>();
  for (const [module, file] of Object.entries(SDK)) {
    for (const name of Object.keys(await import(file))) all.set(name, `import { ${name} } from "${module}";`);
  }
  for (const [, kind, name = ""] of readFileSync(GIVEN, "utf8").matchAll(
    /^export (?:declare )?(\S+) (\w+)/gm,
  )) {
    all.set(name, `import ${kind === "type" ? "type " : ""}{ ${name} } from "../index";`);
  }
  return all;
}

function asModule({ line, code }: Sample, imports: Map<string, string>): string {
  // So that tsc's lines are the page's.
  const padding = "\n".repeat(line - 1);
  if (/^\/\/ \S+\.ts\n/.test(code)) return `${padding}${code}export {};\n`;
  const declares = (name: string): boolean =>
    new RegExp(`^(import (type )?\\{[^}]*|(export )?(const|let|type|function) )\\b${name}\\b`, "m").test(
      code,
    );
  const lacking = [...imports].filter(([name]) => !declares(name)).map(([, text]) => text);
  return `${padding}${framed(code)}${lacking.join("\n")}\n`;
}

/** Each error begins with its page and line. */
export async function typeErrors(samples: readonly Sample[]): Promise<string[]> {
  const [folder, imports] = [mkdtempSync(join(tmpdir(), "forkspec-manual-")), await offers()];
  try {
    mkdirSync(join(folder, "tests/.forkspec"), { recursive: true });
    // What `init --types` writes, and the part of Playwright's types that a sample adds to.
    symlinkSync(join(ROOT, "sdk"), join(folder, "tests/.forkspec/types"));
    const playwright = join(folder, "playwright.ts");
    writeFileSync(playwright, "export interface PlaywrightTestArgs {}");
    writeFileSync(join(folder, "index.ts"), readFileSync(GIVEN));
    for (const [index, sample] of samples.entries()) {
      writeFileSync(join(folder, `tests/${index}.ts`), asModule(sample, imports));
    }
    const paths = Object.fromEntries(Object.entries(SDK).map(([module, file]) => [module, [file]]));
    const settings = {
      extends: join(ROOT, "sdk/test/types/tsconfig.json"),
      compilerOptions: {
        paths: { ...paths, "@playwright/test": [playwright] },
        typeRoots: [join(ROOT, "node_modules/@types")],
      },
      include: ["."],
    };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(settings));
    const tsc = Bun.spawnSync([join(ROOT, "node_modules/.bin/tsc"), "--pretty", "false"], { cwd: folder });
    const errors = `${tsc.stdout}${tsc.stderr}`.split(/\n(?! )/).filter(Boolean);
    return errors.map((error) =>
      error.replace(/^tests\/(\d+)\.ts\((\d+),\d+\)/, (_, index, line) => `${samples[index]?.path}:${line}`),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}
