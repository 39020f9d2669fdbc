/** The suite that `forkspec doctor` runs: a build, a service, a browser, and forks of them. */

import { defineEnvironment, expect } from "forkspec";

/** Counts its visitors. Perl is in every Debian. */
const SERVER = String.raw`
  use IO::Select;
  use IO::Socket::INET;
  my $listener = IO::Socket::INET->new(LocalPort => 3000, Listen => 16);
  my ($sockets, $visits) = (IO::Select->new($listener), 0);
  syswrite STDOUT, "listening\n";
  while (my ($ready) = $sockets->can_read) {
    if ($ready == $listener) { $sockets->add(scalar $listener->accept); next }
    sysread $ready, my $request, 65536;
    $visits++ if $request =~ m{^GET / };
    syswrite $ready, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>$visits</h1>" if $request;
    $sockets->remove($ready);
    close $ready;
  }`;

export const env = defineEnvironment({
  name: "doctor",
  services: {
    app: {
      image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN useradd app\nUSER app" },
      command: ["perl", "-e", SERVER],
      readyCheck: { type: "log", pattern: "listening" },
    },
  },
});

const opened = env.test("opens a page", async (ctx) => {
  // The wait allows for an emulated machine.
  const page = await ctx.browser({ timeout: 120_000 });
  await page.goto("http://app:3000/");
  await expect(page.getByRole("heading")).toHaveText("1");
});

for (const fork of ["live", "restored"]) {
  env.test(`goes on in the ${fork} fork`, { dependsOn: opened }, async (ctx) => {
    const page = await ctx.browser();
    await page.reload();
    await expect(page.getByRole("heading")).toHaveText("2");
  });
}

export default env.project();
