use crate::kernel_state::compared;
use crate::project::Project;

const NODE: &str = r#"
let count = 0, seen = [];
require("fs").watch("/tmp", (_, name) => seen.includes(name) || seen.push(name));
require("http").createServer(async (request, response) => {
  if (request.url === "/seen") return response.end(seen.join());
  // A collection, a WebAssembly compile and a new connection each crashed a restored Node once.
  gc();
  await WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
  await (await fetch("http://nginx/", { headers: { connection: "close" } })).text();
  response.end(String(++count));
}).listen(80);
"#;

const PYTHON: &str = r#"
import http.server, itertools
count = itertools.count(1)
class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(next(count)).encode())
http.server.ThreadingHTTPServer(("", 80), Counter).serve_forever()
"#;

const GO: &str = r#"
package main
import ("fmt"; "net/http"; "runtime")
func main() {
    count := 0
    panic(http.ListenAndServe(":80", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
        runtime.GC()
        count++
        fmt.Fprint(w, count)
    })))
}
"#;

const JAVA: &str = r#"
public class Counter {
    static int count;
    public static void main(String[] args) throws Exception {
        var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(80), 0);
        server.createContext("/", exchange -> {
            System.gc();
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(String.valueOf(++count).getBytes());
            exchange.close();
        });
        server.start();
    }
}
"#;

/// With its dot, the name is not one in /etc/hosts, so musl asks DNS for A and AAAA.
const C: &str = r#"
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    struct sockaddr_in any = {AF_INET, htons(80)};
    int server = socket(AF_INET, SOCK_STREAM, 0), count = 0;
    if (bind(server, (void *)&any, sizeof any) || listen(server, 8)) return 1;
    for (char request[4096];;) {
        struct addrinfo *found;
        int peer = accept(server, 0, 0);
        if (read(peer, request, sizeof request) > 0)
            dprintf(peer, "HTTP/1.0 200 OK\r\n\r\n%d", getaddrinfo("nginx.", 0, 0, &found) ? -1 : ++count);
        close(peer);
    }
}
"#;

const NGINX: &str = r#"
daemon off;
user www-data;
events {}
http {
    access_log /dev/stdout;
    resolver 127.0.0.11;
    server {
        listen 80;
        location / { return 200 "static"; }
        location /python { set $name python; proxy_pass http://$name; }
    }
}
"#;

/// The program answers on port 80, and counts in SQLite, through a new connection each time.
const SUPERVISED: &str = r#"
import http.server, sqlite3
first = sqlite3.connect("/counts", isolation_level=None)
first.executescript("pragma journal_mode=wal; create table counts (n)")
class Counter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        sqlite3.connect("/counts", isolation_level=None).execute("insert into counts values (1)")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % first.execute("select count(*) from counts").fetchone())
http.server.HTTPServer(("", 80), Counter).serve_forever()
"#;

/// With supervisord in front, and nginx before Debian's php-fpm as it comes.
const PROGRAMS: &str = r#"
[program:counter]
command=python3 /supervised.py
[program:php]
command=sh -c "exec /usr/sbin/php-fpm* -F"
[program:nginx]
command=nginx -c /php.conf
"#;

const PHP: &str = r#"
daemon off;
user www-data;
events {}
http {
    server {
        listen 81;
        location / {
            fastcgi_param REQUEST_METHOD GET;
            fastcgi_param SCRIPT_FILENAME /counter.php;
            fastcgi_pass unix:/run/php/fpm.sock;
        }
    }
}
"#;

#[test]
fn each_runtime_forks_twice_over_and_works_after_ten_idle_seconds() {
    let project = Project::suite(
        r#"
        const image = (content) => ({ type: "dockerfile", content, context: "src" });
        const debian = (packages) =>
          `FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends ${packages}\n`;
        const musl = `${debian("musl-tools binutils")}COPY counter.c /\n`;
        const server = (content, command) => ({ image: image(content), command, ports: [80] });
        export const env = defineEnvironment({
          name: "runtimes",
          services: {
            node: server("FROM forkspec/node\nCOPY counter.js /", ["node", "--expose-gc", "/counter.js"]),
            python: server(`${debian("python3")}COPY counter.py /`, ["python3", "/counter.py"]),
            go: server(`${debian("golang-go")}COPY counter.go /\nRUN go build -o /counter /counter.go`, ["/counter"]),
            jvm: {
              ...server(`${debian("default-jdk-headless")}COPY Counter.java /\nRUN javac /Counter.java`, "exec java Counter"),
              memoryLimit: "1g",
            },
            musl: server(`${musl}RUN musl-gcc -o /counter /counter.c`, ["/counter"]),
            scratch: server(
              `${musl}RUN musl-gcc -static -o /counter /counter.c\nFROM scratch\nCOPY --from=0 /counter /\nUSER 1234`,
              ["/counter"],
            ),
            nginx: server(`${debian("nginx")}COPY nginx.conf /etc/nginx/`, ["nginx"]),
            mariadb: {
              image: image(`${debian("mariadb-server")}RUN install -d -o mysql /run/mysqld`),
              command: ["mariadbd", "--user=mysql", "--bind-address=0.0.0.0"],
              ports: [3306],
              // It opens TCP before the Unix socket that its client uses.
              readyCheck: { type: "exec", command: ["mariadb", "-e", "select 1"] },
              async setup(ctx) {
                const schema = "create database t; create table t.disk (n int); create table t.ram (n int) engine=memory";
                expect((await ctx.exec("mariadb", ["mariadb", "-e", schema])).exitCode).toBe(0);
              },
            },
            supervised: {
              image: image(
                `${debian("supervisor php-fpm nginx")}COPY supervised.py php.conf counter.php /\nCOPY programs.conf /etc/supervisor/conf.d/\n` +
                  "RUN mkdir -p /run/php && ln -s $(sed -n 's/^listen = //p' /etc/php/*/fpm/pool.d/www.conf) /run/php/fpm.sock",
              ),
              command: ["supervisord", "-n", "-c", "/etc/supervisor/supervisord.conf"],
              readyCheck: { type: "exec", command: "supervisorctl status && test -S /run/php/fpm.sock && test -e /counts" },
            },
            cache: redis(),
            db: postgres({ settings: { debug_parallel_query: "on" } }),
          },
        });

        async function check(ctx) {
          const count = (ctx.parent ?? 0) + 1;
          const get = async (url) => (await ctx.fetch(url)).text();
          for (const host of ["node", "nginx/python", "go", "jvm", "musl", "scratch", "supervised", "supervised:81"]) {
            expect(await get(`http://${host}`), host).toBe(String(count));
          }
          expect((await ctx.exec("supervised", "supervisorctl status")).exitCode).toBe(0);
          // A new JVM takes a quarter of its limit.
          expect((await ctx.exec("jvm", "java -XX:+PrintFlagsFinal -version")).stdout).toMatch(/ MaxHeapSize += 268435456 /);
          expect(await ctx.svc.cache.command("INCR", "count")).toBe(count);
          const page = await ctx.browser();
          if (count == 1) await page.goto("http://nginx/");
          expect(await page.evaluate(() => (window.count = (window.count ?? 0) + 1))).toBe(count);
          const sql = "use t; insert disk values (1); insert ram values (1); select count(*) from disk union all select count(*) from ram";
          expect((await ctx.exec("mariadb", ["mariadb", "-Ne", sql])).stdout).toBe(`${count}\n${count}\n`);

          const plan = await ctx.svc.db.sql`explain (analyze, format json) select count(*) from pg_class`;
          expect(plan[0]["QUERY PLAN"][0].Plan["Workers Launched"]).toBe(1);

          await ctx.exec("node", `touch /tmp/${count}`);
          const files = Array.from({ length: count }, (_, index) => index + 1).join();
          await ctx.poll("the watcher sees the file", async () => (await get("http://node/seen")) == files);
          return count;
        }

        // With one job the first child goes on live, so the second is always a fork.
        let parent = env.test("booted", check);
        for (const name of ["fork", "fork of the fork"]) {
          env.test(`beside the ${name}`, { dependsOn: parent }, check);
          parent = env.test(name, { dependsOn: parent }, check);
        }
        env.test("after ten idle seconds", { dependsOn: parent }, async (ctx) => {
          await new Promise((resolve) => setTimeout(resolve, 10_000));
          await check(ctx);
        });
        "#,
    )
    .file("src/counter.js", NODE)
    .file("src/counter.py", PYTHON)
    .file("src/counter.go", GO)
    .file("src/Counter.java", JAVA)
    .file("src/counter.c", C)
    .file("src/nginx.conf", NGINX)
    .file("src/supervised.py", SUPERVISED)
    .file("src/programs.conf", PROGRAMS)
    .file("src/php.conf", PHP)
    .file("src/counter.php", "<?php file_put_contents('/tmp/n', 'x', FILE_APPEND); echo filesize('/tmp/n');");
    let run = compared(&project).passes(6);
    // After each dump and each restore, for eleven services and the harness.
    let comparisons = run.stderr.lines().filter(|line| line.contains(" facts of ")).count();
    assert_eq!(comparisons, 12 * (run.count("dump") + run.count("restore")));
    assert!(run.test("fork")["forkMs"].is_number());
    assert!(run.test("fork of the fork")["forkMs"].is_number());
}
