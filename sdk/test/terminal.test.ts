import { afterEach, expect, mock, spyOn, test } from "bun:test";
import { runner } from "../src/core/runner";
import { TestFiles } from "../src/core/timeline/attachments";
import { Job } from "../src/core/timeline/job";
import { Terminals } from "../src/features/terminal";
import { keySequence } from "../src/features/terminal/keys";
import { Screen } from "../src/features/terminal/screen";

afterEach(() => mock.restore());

/** A terminal whose program writes `chunks`, one for each call, and the files of its tests. */
function scripted(chunks) {
  const requests = [];
  const live = new Terminals();
  spyOn(runner, "call").mockImplementation(async (request) => {
    requests.push(request);
    const outputBase64 = Buffer.from(chunks.shift() ?? "").toString("base64");
    return { type: "terminal", terminal: 7, outputBase64, exitCode: null };
  });
  const during = async (body) => {
    let cast = "";
    TestFiles.current = new TestFiles((_kind, _name, text) => {
      cast += text;
    });
    await body();
    await live.endTest();
    TestFiles.current.close();
    return cast
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  };
  return { live, requests, during };
}

test("keys are sent as xterm sends them", () => {
  const keys = {
    Enter: "\r",
    "Control+C": "\x03",
    "Ctrl+d": "\x04",
    "Alt+b": "\x1bb",
    "Shift+Tab": "\x1b[Z",
    "+": "+",
    "Alt++": "\x1b+",
    ArrowUp: "\x1b[A",
    "Control+ArrowLeft": "\x1b[1;5D",
    F1: "\x1bOP",
    F5: "\x1b[15~",
    "Shift+Delete": "\x1b[3;2~",
    é: "é",
  };
  for (const [key, sequence] of Object.entries(keys)) expect(keySequence(key, false)).toBe(sequence);
  expect(keySequence("ArrowUp", true)).toBe("\x1bOA");
  expect(() => keySequence("Entr", false)).toThrow(`there is no key "Entr"`);
  expect(() => keySequence("Super+a", false)).toThrow("unknown modifier");
  expect(() => keySequence("Control+1", false)).toThrow("has no code");
  expect(() => keySequence("", false)).toThrow("there is no key");
});

test("a character or an escape code may be split between replies", async () => {
  const bytes = Buffer.from("é\x1b[31m界\x1b[0m!");
  const { live } = scripted([...bytes].map((byte) => [byte]));
  const terminal = await live.open("app");
  expect((await terminal.waitFor("!")).unwrap()).toBe("é界!");
});

test("each test's cast begins with the screen that it inherited, and nothing is asked between tests", async () => {
  const chunks = ["gone\r\x1b[Kkept"];
  const { live, requests, during } = scripted(chunks);
  let terminal = null;
  const first = await during(async () => {
    terminal = await live.open("app", "sh", { cols: 20, rows: 4 });
  });
  expect(first).toEqual([
    { version: 2, width: 20, height: 4 },
    [expect.any(Number), "o", "gone\r\x1b[Kkept"],
  ]);

  const asked = requests.length;
  expect(await during(() => Bun.sleep(120))).toEqual([]);
  expect(requests).toHaveLength(asked);

  chunks.push(" more");
  const second = await during(() => terminal.resize(30, 5));
  expect(second.slice(1)).toEqual([
    [0, "o", "kept"],
    [expect.any(Number), "r", "30x5"],
    [expect.any(Number), "o", " more"],
  ]);
});

test("a suite that uses neither loads no dependency", async () => {
  const script = `await import("../src/harness/context"); await import("../src/features/expect");
    console.log(Object.keys(require.cache).filter((path) => path.includes("node_modules")).length)`;
  const output = await Bun.$`${process.execPath} -e ${script}`.cwd(import.meta.dir).text();
  expect(output).toBe("0\n");
});

test("the text keeps every row, through wrapping, scroll regions and resizes, until it is erased", async () => {
  const screen = await Screen.create(10, 4);
  const lines = Array.from({ length: 11_000 }, (_, index) => `line number ${index}`);
  const output = `${lines.join("\r\n")}\r\n`;
  await screen.write(
    `${output}\x1b[?1049h${"other\r\n".repeat(9)}\x1b[?1049l\x1b[1;3r\x1b[3;1H\n\x1b[r\x1b[3;1H`,
  );
  await screen.write(output);
  expect(screen.text().split(/\n+/)).toEqual([...lines, ...lines]);
  screen.resize(5, 3);
  expect(screen.text().split(/\n+/)).toEqual([...lines, ...lines]);
  await screen.write("\x1b[H\x1b[2J\x1b[3Jnew");
  expect(screen.text()).toBe("new");
}, 60_000);

test("what is typed at a prompt for a password reaches the program, but not the timeline", async () => {
  const { live, requests } = scripted(["User: ", "", "ann\r\nPassword for ann: "]);
  const inputs = new Map();
  const job = new Job(({ seq, input }) => inputs.set(seq, input));
  await job.run(async () => {
    const terminal = await live.open("app");
    await terminal.type("ann\n");
    await terminal.type("tulip-77\n");
  });
  job.end();
  expect([...inputs.values()].slice(1)).toEqual(["ann\n", "********\n"]);
  expect(requests.at(-1).input).toBe("tulip-77\r");
});
