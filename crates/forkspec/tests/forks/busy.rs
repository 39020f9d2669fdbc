use crate::project::Project;

/// Every stream carries the bytes 0 to 250 over and over, so its reader sees any that is lost.
const WORKER: &str = r#"
const fs = require("fs"), http = require("http"), net = require("net");
const state = { faults: [], bulk: 0, connections: 0, local: 0, lines: 0 };
const fault = (what) => (error) => state.faults.push(`${what}: ${error}`);
const pattern = Buffer.from(Array.from({ length: 251 * 600 }, (_, index) => index % 251));
const isAt = (offset, chunk) => chunk.equals(pattern.subarray(offset % 251, (offset % 251) + chunk.length));

net.createServer((socket) => {
  socket.on("error", fault("bulk reader")).on("close", fault("bulk closed"));
  socket.on("data", (chunk) => {
    if (!isAt(state.bulk, chunk)) fault("bulk")(`wrong bytes at ${state.bulk}`);
    state.bulk += chunk.length;
  });
}).listen(9000, "127.0.0.1", () => {
  const socket = net.connect(9000, "127.0.0.1").on("error", fault("bulk writer"));
  const send = () => socket.write(pattern, () => setTimeout(send, 1));
  send();
});

function call(host, counter) {
  const chunks = [], sent = pattern.subarray(0, 20000);
  const socket = net.connect(7, host).on("error", fault(counter)).on("data", (chunk) => chunks.push(chunk));
  socket.end(sent).on("close", () => {
    if (!Buffer.concat(chunks).equals(sent)) fault(counter)("wrong echo");
    state[counter]++;
    setTimeout(call, 2, host, counter);
  });
}
net.createServer((peer) => peer.on("error", fault("echo")).pipe(peer)).listen(7, () => call("127.0.0.1", "local"));
call("echo", "connections");

const files = ["/ledger", "/volume/ledger", "/dev/shm/ledger"];
setInterval(() => {
  for (const file of files) fs.appendFileSync(file, "x");
  console.log(++state.lines);
}, 1);

http.createServer((_, response) => {
  response.end(JSON.stringify({ ...state, sizes: files.map((file) => fs.statSync(file).size) }));
}).listen(80);
"#;

#[test]
fn stress_two_hundred_forks_of_a_busy_environment_lose_nothing() {
    let project = Project::suite(
        r#"
        const node = { type: "registry", reference: "forkspec/node" };
        const db = postgres({
          async setup(ctx) {
            await ctx.svc.db.sql`create table ticks as select 0 as n`;
          },
        });
        export const env = defineEnvironment({
          name: "busy",
          services: {
            db,
            // pgbench exits at its first error, and the echo server has no error handler.
            queries: {
              image: db.image,
              command: "pgbench -n -h db -U postgres -T 100000 -R 200 -f /tick.sql",
              files: [{ path: "/tick.sql", content: "insert into ticks select count(*) from ticks;" }],
              dependsOn: ["db"],
            },
            echo: {
              image: node,
              command: ["node", "-e", `require("net").createServer((peer) => peer.pipe(peer)).listen(7)`],
              readyCheck: { type: "exec", command: "grep -q ':0007 ' /proc/net/tcp6 /proc/net/tcp" },
            },
            worker: {
              image: node,
              command: ["node", "/worker.js"],
              volumes: [{ source: "worker.js", target: "/worker.js" }, { target: "/volume" }],
              readyCheck: { type: "http", port: 80, path: "/" },
              dependsOn: ["echo"],
            },
          },
        });

        async function check(ctx) {
          const read = async () => {
            const [rows] = await ctx.svc.db.sql`select count(*)::int as ticks, max(n)::int as last from ticks`;
            expectRaw("no row is lost", rows.last + 1).toBe(rows.ticks + 0);
            return { ...(await (await ctx.fetch("http://worker/")).json()).unwrap(), ticks: rows.ticks + 0 };
          };
          const before = await read();
          const steps = { bulk: 1e6, connections: 3, local: 3, lines: 3, ticks: 3 };
          const after = await ctx.poll("everything goes on", async () => {
            const now = await read();
            const moved = Object.entries(steps).every(([key, step]) => now[key] >= before[key] + step);
            return (moved || now.faults.length > 0) && now;
          });
          expect(after.faults).toEqual([]);
          expect(after.sizes).toEqual(Array(3).fill(after.lines.unwrap()));
          const lines = (await ctx.logs("worker")).unwrap().split("\n").slice(0, -1);
          expectRaw("the first wrong line", lines.findIndex((line, index) => line !== String(index + 1))).toBe(-1);
          expectRaw("the number of lines", lines.length).toBeGreaterThan(before.lines);
        }

        // 40 snapshots with 5 forks each. The first child goes on live; the next level is a fork.
        let parent = env.test("root", check);
        for (let level = 0; level < 40; level++) {
          const children = [0, 1, 2, 3, 4, 5].map((n) => env.test(`${level}.${n}`, { dependsOn: parent }, check));
          parent = children[5];
        }
        "#,
    )
    .file("worker.js", WORKER);
    let run = project.test(&["--engine", "criu", "--jobs", "1"]).passes(241);
    // One more dump stores the boot.
    assert_eq!((run.count("dump"), run.count("restore")), (41, 200));
}

#[test]
fn stress_a_request_in_flight_is_answered_in_every_fork() {
    let project = Project::suite(
        r#"
        const node = (script, ports) => ({
          image: { type: "registry", reference: "forkspec/node" },
          command: ["node", "-e", script],
          ports,
        });
        export const env = defineEnvironment({
          name: "in flight",
          services: {
            // The caller has sent all and closed its half; the answer waits for a test's word.
            slow: node(`
              let held;
              require("net").createServer({ allowHalfOpen: true }, (peer) => {
                peer.once("data", () => peer.on("end", () => (held = peer)).resume());
              }).listen(81);
              require("http").createServer((request, response) => {
                if (request.url !== "/") held.end(request.url);
                response.end(String(Boolean(held)));
              }).listen(80);`, [80]),
            caller: {
              ...node(`require("net").connect(81, "slow").end("ask").pipe(process.stdout, { end: false });
                       setInterval(() => {}, 1e6);`, []),
              dependsOn: ["slow"],
            },
            logger: { image: { type: "registry", reference: "forkspec/debian" }, command: ["yes"] },
          },
        });
        const asked = env.test("asked", async (ctx) => {
          await ctx.poll("held", async () => (await (await fetch("http://slow/")).text()) === "true");
        });
        for (let n = 0; n <= 10; n++) {
          env.test(`answer ${n}`, { dependsOn: asked }, async (ctx) => {
            await ctx.fetch(`http://slow/${n}`);
            const heard = await ctx.poll("heard", async () => (await ctx.logs("caller")).unwrap() || null);
            expect(heard).toBe(`/${n}`);
          });
        }
        "#,
    );
    assert_eq!(project.test(&["--engine", "criu"]).passes(12).count("restore"), 10);
}
