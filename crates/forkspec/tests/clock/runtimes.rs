//! Each server has a job that repeats every hour. On a request it waits for 200 ms, in the way that
//! is usual in its language, and then gives the time and how often the job has run.

use crate::IMAGES;
use crate::project::Project;

const NODE: &str = r#"
let runs = 0;
setInterval(() => runs++, 3600_000);
require("http").createServer((_, response) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  setTimeout(() => response.end(`${Date.now()} ${runs}`), 101);
}).listen(80);
"#;

const PYTHON: &str = r#"
import http.server, threading, time
runs = []
def job():
    while True:
        runs.append(time.sleep(3600))
class Server(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        threading.Event().wait(0.1), time.sleep(0.1)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d %d" % (time.time() * 1000, len(runs)))
threading.Thread(target=job).start()
http.server.ThreadingHTTPServer(("", 80), Server).serve_forever()
"#;

const RUBY: &str = r#"
require "socket"
runs = 0
Thread.new { loop { sleep 3600; runs += 1 } }
Socket.tcp_server_loop(80) do |peer|
  if peer.recv(4096)&.start_with?("GET")
    Queue.new.pop(timeout: 0.2)
    peer.write "HTTP/1.0 200 OK\r\n\r\n#{(Time.now.to_r * 1000).to_i} #{runs}"
  end
  peer.close
end
"#;

const PHP: &str = r#"<?php
if (PHP_SAPI == "cli") for ($runs = 0; ; $runs++) { file_put_contents("/tmp/runs", $runs); sleep(3600); }
time_sleep_until(microtime(true) + 0.2);
printf("%d %s", microtime(true) * 1000, file_get_contents("/tmp/runs"));
"#;

const JAVA: &str = r#"
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
public class Server {
    static volatile int runs;
    public static void main(String[] args) throws Exception {
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(() -> runs++, 1, 1, TimeUnit.HOURS);
        var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(80), 0);
        server.createContext("/", exchange -> {
            long due = System.currentTimeMillis() + 101;
            while (System.currentTimeMillis() < due) LockSupport.parkUntil(due);
            try { Thread.sleep(100); } catch (InterruptedException error) { throw new Error(error); }
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write((System.currentTimeMillis() + " " + runs).getBytes());
            exchange.close();
        });
        server.start();
    }
}
"#;

const GO: &str = r#"
package main
import ("fmt"; "net/http"; "sync/atomic"; "time")
func main() {
    var runs atomic.Int32
    go func() { for { time.Sleep(time.Hour); runs.Add(1) } }()
    panic(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
        time.Sleep(200 * time.Millisecond)
        fmt.Fprint(w, time.Now().UnixMilli(), runs.Load())
    })))
}
"#;

const C: &str = r#"
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>
static volatile int runs;
static void *job(void *unused) { for (;; runs++) sleep(3600); }
int main(void) {
    struct sockaddr_in any = {AF_INET, htons(80)};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t thread;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (pthread_create(&thread, 0, job, 0) || bind(server, (void *)&any, sizeof any) || listen(server, 8)) return 1;
    for (char request[4096];;) {
        int peer = accept(server, 0, 0);
        struct timeval now;
        if (read(peer, request, sizeof request) > 0 && !gettimeofday(&now, 0)) {
            long due = now.tv_usec + 200000;
            pthread_cond_timedwait(&never, &lock, &(struct timespec){now.tv_sec + due / 1000000, due % 1000000 * 1000});
            gettimeofday(&now, 0);
            dprintf(peer, "HTTP/1.0 200 OK\r\n\r\n%ld %d", now.tv_sec * 1000 + now.tv_usec / 1000, runs);
        }
        close(peer);
    }
}
"#;

const SUITE: &str = r#"
    import { proxy } from "forkspec";
    const server = (content, command) => ({ image: image(content), command, ports: [80] });
    export const env = defineEnvironment({
      name: "runtimes",
      routes: [proxy("node.test", { service: "node", port: 80 })],
      services: {
        node: server("FROM forkspec/node\nCOPY server.js /", ["node", "/server.js"]),
        python: server(`${debian("python3")}COPY server.py /`, ["python3", "/server.py"]),
        ruby: server(`${debian("ruby")}COPY server.rb /`, ["ruby", "/server.rb"]),
        php: server(`${debian("supervisor php-fpm nginx")}COPY server.php /`, "php /server.php & exec php -S 0.0.0.0:80 /server.php"),
        jvm: server(`${debian("default-jdk-headless")}COPY Server.java /\nRUN javac /Server.java`, ["java", "Server"]),
        go: server(
          `${debian("golang-go")}COPY server.go /\nRUN CGO_ENABLED=0 go build -o /server /server.go\nFROM scratch\nCOPY --from=0 /server /\nUSER 1234`,
          ["/server"],
        ),
        musl: server(`${debian("musl-tools binutils")}COPY server.c /\nRUN musl-gcc -static -o /server /server.c`, ["/server"]),
        glibc: server(`${debian("gcc libc6-dev")}COPY server.c /\nRUN gcc -o /server /server.c`, ["/server"]),
        mariadb: {
          image: image(`${debian("mariadb-server")}RUN install -d -o mysql /run/mysqld`),
          command: ["mariadbd", "--user=mysql"],
          readyCheck: { type: "exec", command: ["mariadb", "-e", "select 1"] },
        },
        cron: {
          image: image(`${debian("cron")}RUN echo '30 4 * * * root date +\\\\%F >>/tmp/days' >/etc/cron.d/job`),
          command: ["cron", "-f"],
        },
        cache: redis(),
        db: postgres(),
      },
    });
    const SERVERS = ["node", "python", "ruby", "php", "jvm", "go", "musl", "glibc"];

    /** Each must give a time between those of the suite before its wait and after its answer. */
    async function agree(ctx, runs) {
      const get = async (url) => (await (await ctx.fetch(url)).text()).unwrap().split(" ").map(Number);
      const sql = "do sleep(0.2); select round(unix_timestamp(sysdate(3)) * 1000)";
      const page = await ctx.browser();
      const asks = {
        ...Object.fromEntries(SERVERS.map((host) => [host, () => get(`http://${host}`)])),
        "the gateway's certificate": () => get("https://node.test"),
        mariadb: async () => [Number((await ctx.exec("mariadb", ["mariadb", "--skip-ssl", "-Ne", sql])).stdout), runs],
        postgres: async () => [Number((await ctx.svc.db.sql`select extract(epoch from clock_timestamp()) * 1000 as ms from pg_sleep(0.2)`)[0].ms), runs],
        async redis() {
          await ctx.svc.cache.command("BLPOP", "nothing", "0.2");
          const [seconds, micros] = await ctx.svc.cache.command("TIME");
          return [Number(seconds) * 1000 + Number(micros) / 1000, runs];
        },
        chromium: () => page.evaluate(() => new Promise((done) => setTimeout(() => done([Date.now(), window.runs]), 200))),
        "a new program": async () => [Number((await ctx.exec("python", "sleep 0.2; date +%s%3N")).stdout), runs],
      };
      await Promise.all(Object.entries(asks).map(async ([name, ask]) => {
        const before = ctx.clock.now().getTime(), [time, count] = await ask();
        expectRaw(`${name} after its wait`, time >= before + 198 || `${time - before} ms`).toBe(true);
        expectRaw(`${name} before its answer`, time <= ctx.clock.now().getTime() + 2 || `${time - before} ms`).toBe(true);
        expectRaw(`the job of ${name}`, Number(count)).toBe(runs);
      }));
    }

    const cookies = async (ctx) => (await ctx.browser()).evaluate(() => document.cookie);
    const booted = env.test("booted", async (ctx) => {
      const page = await ctx.browser();
      await page.goto("https://node.test");
      await page.evaluate(() => {
        document.cookie = "trial=1; max-age=86400";
        window.runs = 0;
        setInterval(() => window.runs++, 3600_000);
      });
      await ctx.svc.cache.command("SET", "trial", "1", "EX", "86400");
      await agree(ctx, 0);
      return { time: Date.now() };
    });

    // With one job the first child goes on live, so the second is always a fork.
    const twice = (name, dependsOn, body) => {
      env.test(`beside ${name}`, { dependsOn, timeout: 900_000 }, body);
      return env.test(name, { dependsOn, timeout: 900_000 }, body);
    };
    const hour = twice("an hour later", booted, async (ctx) => {
      await ctx.clock.advance("30m");
      await agree(ctx, 0);
      await ctx.clock.advance("30m");
      await agree(ctx, 1);
      expect(await ctx.svc.cache.command("GET", "trial")).toBe("1");
      expect(await cookies(ctx)).toBe("trial=1");
    });
    const weeks = twice("two weeks later", hour, async (ctx) => {
      await agree(ctx, 1);
      await ctx.clock.advance("14d");
      await agree(ctx, 2);
      expectRaw("days", Math.floor((Date.now() - ctx.of(booted).time) / DAY)).toBe(14);
      expect(await ctx.svc.cache.command("GET", "trial")).toBe(null);
      expect(await cookies(ctx)).toBe("");
    });
    twice("in the past", weeks, async (ctx) => {
      await agree(ctx, 2);
      await ctx.clock.set("1999-12-31T04:20:00Z");
      await agree(ctx, 2);
      // It made its certificate at the boot, which now lies in the future.
      expect((await ctx.exec("mariadb", "mariadb -e 'select 1'")).stderr).toContain("not yet valid");
      // As on any machine, cron takes so large a step for a correction, and makes up for a small one.
      await ctx.clock.advance("2m");
      await ctx.clock.advance("10m");
      await ctx.poll("cron's job", async () => (await ctx.exec("cron", "grep -x 1999-12-31 /tmp/days")).stdout, { timeout: 120_000 });
    });
    env.test("a sibling", { dependsOn: booted }, async (ctx) => {
      expectRaw("hours", Math.floor((Date.now() - ctx.parent.time) / HOUR)).toBe(0);
      // It pays nothing: the one filter is that of every container.
      expect((await ctx.exec("python", "grep -E 'NoNewPrivs|Seccomp_filters' /proc/1/status | xargs")).stdout).toBe("NoNewPrivs: 0 Seccomp_filters: 1\n");
      await agree(ctx, 0);
    });"#;

#[test]
fn each_runtime_has_the_new_time_and_its_timers_fire_once_in_a_child_of_a_child_too() {
    let project = Project::suite(&format!("{IMAGES}{SUITE}"))
        .file("src/server.js", NODE)
        .file("src/server.py", PYTHON)
        .file("src/server.rb", RUBY)
        .file("src/server.php", PHP)
        .file("src/Server.java", JAVA)
        .file("src/server.go", GO)
        .file("src/server.c", C);
    let run = project.test(&["--engine=criu", "--jobs=1"]).passes(8);
    for name in ["two weeks later", "in the past"] {
        let is_fork = |name: &str| run.test(name)["forkMs"].is_number();
        assert!(is_fork(name) || is_fork(&format!("beside {name}")));
    }
}
