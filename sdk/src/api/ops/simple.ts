/** `ctx.exec`, `ctx.logs`, `ctx.readFile` and `ctx.step`. */

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { askRunner } from "../../core/runner";
import { projectPath, projectRoot } from "../../core/source/frames";
import { Input } from "../../core/source/input";
import { op } from "../../core/timeline/entry";
import { recordText, shorten } from "../../core/timeline/payload";
import { wrap } from "../../core/wrapping/wrap";
import type { Services } from "./services";

export function exec(
  services: Services,
  key: unknown,
  givenCommand: unknown,
  givenOptions: unknown = {},
): Promise<unknown> {
  const service = services.check(key);
  const written = unwrapDeep(givenCommand);
  const command = Input.argument("the command of ctx.exec", written).nonEmptyCommand();
  const options = Input.argument("ctx.exec", unwrapDeep(givenOptions));
  options.fields(["env", "user", "workdir", "stdin", "timeout"], { cwd: "workdir", input: "stdin" });
  const request = {
    type: "exec",
    service,
    command,
    env: options.get("env").variables(),
    user: options.get("user").optional((user) => user.string()),
    workdir: options.get("workdir").optional((workdir) => workdir.absolutePath()),
    stdin: options.get("stdin").optional((stdin) => stdin.text()),
    timeoutMs: options.get("timeout").optional((timeout) => timeout.milliseconds()),
  } as const;
  const shown = shorten(typeof written === "string" ? written : command.map(shellWord).join(" "));
  const detail = {
    kind: "exec",
    service,
    command: shown,
    exitCode: null,
    stdout: null,
    stderr: null,
  } as const;
  return op(`exec in "${service}"`, detail, async (entry) => {
    const { stdout, stderr, exitCode } = await askRunner(request);
    Object.assign(entry.detail, { exitCode, stdout: recordText(stdout), stderr: recordText(stderr) });
    return wrap({ stdout, stderr, exitCode }, entry);
  });
}

export function logs(services: Services, key: unknown): Promise<unknown> {
  const service = services.check(key);
  return op(`logs of "${service}"`, { kind: "logs", service, output: null }, async (entry) => {
    const { output } = await askRunner({ type: "logs", service });
    entry.detail.output = recordText(output);
    return wrap(output, entry);
  });
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function readProjectFile(given: unknown): Promise<unknown> {
  const input = Input.argument("the path of ctx.readFile", unwrapDeep(given));
  const path = projectPath(input.string());
  if (path.split("/")[0] === "..") {
    input.fail(`is outside the project: "${input.value}"`, "to read a service's file, use ctx.exec with cat");
  }
  return op(`readFile "${path}"`, { kind: "readFile", path, content: null }, async (entry) => {
    const content = await readFile(resolve(projectRoot, path), "utf8").catch(
      (error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
        throw new Error(`the project has no file "${path}" (a path starts at the project's root)`);
      },
    );
    entry.detail.content = recordText(content);
    return wrap(content, entry);
  });
}

export function step(label: string, body: () => unknown): Promise<unknown> {
  Input.argument("a step's label", label).string();
  Input.argument(`the body of step "${label}"`, body).callback();
  return op(`step "${label}"`, { kind: "step", label }, async (entry) => entry.enclose(body));
}
