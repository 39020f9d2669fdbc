import { expect } from "forkspec";
import { env } from "../index";

env.test("a command on a PTY", async (ctx) => {
  const script = String.raw`test -t 1 && stty size; printf 'old\r\033[31mnew\033[0m \377\n'; seq 9; exit 3`;
  const result = await ctx.terminal("app", script, { cols: 40, rows: 5 });
  expect(result.exitCode).toBe(3);
  expect(result.screen).toBe("6\n7\n8\n9");
  expect(result.text).toMatch(/^5 40\nnew \ufffd\n1\n/);
  expect(result.output).toContain("\x1b[31mnew");

  const asked = await ctx.terminal("app", "read name; echo hello $name $TERM $(id -un)", {
    input: "Ada\n",
    user: "node",
  });
  expect(asked.screen).toContain("hello Ada xterm-256color node");

  const flood = await ctx.terminal("app", "head -c 3000000 /dev/zero | tr '\\0' x");
  expect(flood.output).toHaveLength(3_000_000);

  const long = await ctx.terminal("app", "seq 12000");
  expect(long.text).toBe(Array.from({ length: 12_000 }, (_, index) => index + 1).join("\n"));

  await expect(ctx.terminal("app", "sleep 100", { timeout: 100 })).rejects.toThrow("timed out after 100 ms");
  await expect(ctx.terminal("ap", "true")).rejects.toThrow(`"ap"`);
  await expect(ctx.terminal("app", ["no-such-program"])).rejects.toThrow("no-such-program");
});

env.test("an open terminal", async (ctx) => {
  const shell = await ctx.openTerminal("app", ["bash", "--norc"], { env: { PS1: "> " } });
  await shell.waitFor("> ");
  await shell.resize(50, 10);
  await shell.type("stty size\n");
  await shell.waitFor(/^10 50\n>$/m);
  await shell.press("ArrowUp");
  await shell.waitFor((screen) => screen.endsWith("10 50\n> stty size"));
  await shell.press("Control+U");

  await shell.type(`stty -echo; printf '\\033[6n'; read -d R place; stty echo; echo "at \${place:2}"\n`);
  await shell.waitFor(/^at \d+;1$/m);
  await shell.type("sh -c 'echo asleep$?; exec sleep 100'\n");
  await shell.waitFor("asleep0");
  await shell.press("Control+C");
  await shell.waitFor(/\^C\n>$/);
  await shell.type("exit\n");
  expect((await shell.waitForExit()).exitCode).toBe(130);
  await expect(shell.type("more")).rejects.toThrow("the command exited with code 130");

  const other = await ctx.openTerminal(
    "app",
    "trap 'touch /tmp/hung-up; exit' HUP; echo ready; while :; do sleep 0.1; done",
  );
  await other.waitFor("ready");
  const narrow = await ctx.openTerminal("app", "echo 123456 all finished", { cols: 10 });
  expect(await narrow.waitFor("all finished")).toBe("123456 all\n finished");
  await other.close();
  await ctx.poll(
    "the hang-up",
    async () => (await ctx.exec("app", "test -e /tmp/hung-up")).exitCode.unwrap() === 0,
  );
});

env.test("waits in vain", async (ctx) => {
  const program = await ctx.openTerminal("app", "echo 'Password:'; sleep 100");
  await program.waitFor("Password:");
  await program.waitFor("Welcome", { timeout: 200 });
});
