/** The guest has a profile for /usr/sbin/mysqld, which would keep it from reading /secret. */

import { defineEnvironment, expect } from "forkspec";

const content = `FROM forkspec/debian
  RUN cp /bin/cat /usr/sbin/mysqld && echo readable > /secret`;

const SERVE = String.raw`$s = IO::Socket::INET->new(LocalPort => 8000, Listen => 5);
  while ($c = $s->accept) { sysread $c, $_, 9999 and print $c "HTTP/1.0 204 OK\r\n\r\n"; close $c }`;
const ASK = String.raw`$c = IO::Socket::INET->new("127.0.0.1:8000"); print $c "GET /loopback HTTP/1.0\r\n\r\n"; <$c>`;

export const env = defineEnvironment({
  name: "apparmor",
  services: {
    db: {
      image: { type: "dockerfile", content: `${content} && /usr/sbin/mysqld /secret` },
      command: "sleep infinity | /usr/sbin/mysqld /secret -",
      readyCheck: { type: "log", pattern: "readable" },
    },
    web: {
      image: { type: "registry", reference: "forkspec/debian" },
      command: ["perl", "-MIO::Socket::INET", "-e", SERVE],
      ports: [8000],
      volumes: [
        { source: "page.txt", target: "/page.txt" },
        { source: "run", target: "/scripts" },
      ],
    },
  },
});

for (const fork of ["live", "restored"]) {
  env.test(`no profile applies, and traffic is read, in the ${fork} fork`, async (ctx) => {
    const label = await ctx.exec("db", ["/usr/sbin/mysqld", "/secret", "/proc/self/attr/apparmor/current"]);
    expect(label.stdout).toBe("readable\nunconfined\n");
    const { requests } = await ctx.traffic(async () => {
      await ctx.fetch("http://web:8000/bridge");
      await ctx.exec("web", ["perl", "-MIO::Socket::INET", "-e", ASK]);
    });
    expect(requests).toMatchObject([
      { from: null, path: "/bridge", status: 204 },
      { from: "web", path: "/loopback", status: 204 },
    ]);
  });
}

env.test("copies", async (ctx) => {
  expect((await ctx.exec("web", "cp /page.txt /made.txt && cd /scripts && ! test -e new")).exitCode).toBe(0);
});

export default env.project();
