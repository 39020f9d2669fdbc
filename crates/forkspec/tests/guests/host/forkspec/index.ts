/** The guest has a profile for /usr/sbin/mysqld, which would keep it from reading /secret. */

import { defineEnvironment, expect } from "forkspec";

const content = `FROM forkspec/debian
  RUN cp /bin/cat /usr/sbin/mysqld && echo readable > /secret`;

export const env = defineEnvironment({
  name: "apparmor",
  services: {
    db: {
      image: { type: "dockerfile", content: `${content} && /usr/sbin/mysqld /secret` },
      command: "sleep infinity | /usr/sbin/mysqld /secret -",
      readyCheck: { type: "log", pattern: "readable" },
    },
  },
});

for (const fork of ["live", "restored"]) {
  env.test(`no profile applies in the ${fork} fork`, async (ctx) => {
    const label = await ctx.exec("db", ["/usr/sbin/mysqld", "/secret", "/proc/self/attr/apparmor/current"]);
    expect(label.stdout).toBe("readable\nunconfined\n");
  });
}

export default env.project();
