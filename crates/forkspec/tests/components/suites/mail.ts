import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { expect, expectRaw } from "forkspec";
import { env } from "../index";

/** Logs in as an app would. */
async function send(to: string[], message: string) {
  const socket = connect(2525, "smtp");
  const replies = createInterface({ input: socket })[Symbol.asyncIterator]();
  const login = `AUTH PLAIN ${btoa("\0app\0any password")}`;
  const envelope = ["MAIL FROM:<shop@shop.test>", ...to.map((address) => `RCPT TO:<${address}>`)];
  const data = `From: Shop <shop@shop.test>\nTo: Ann <${to[0]}>\n${message}\n.`.replaceAll("\n", "\r\n");
  for (const line of ["EHLO app", login, ...envelope, "DATA", data, "QUIT"]) {
    let reply = "";
    while (!/^\d+ /.test(reply)) reply = (await replies.next()).value ?? "421 closed";
    if (!/^[23]/.test(reply)) throw new Error(reply);
    socket.write(`${line}\r\n`);
  }
  await once(socket, "close");
}

const WELCOME = `Subject: =?UTF-8?Q?Welcome_to_the_caf=C3=A9?=
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=inner

--inner
Content-Type: text/plain

Confirm at https://shop.test/confirm?token=abc&next=1. Or get help (https://shop.test/help).
--inner
Content-Type: text/html
Content-Transfer-Encoding: quoted-printable

<a href=3D"https://shop.test/con=
firm?token=3Dabc&amp;next=3D1">Confirm</a>
--inner--
--outer
Content-Type: text/csv
Content-Disposition: attachment; filename=terms.csv

a,b
--outer--`;

const welcomed = env.test("a message", async (ctx) => {
  const waiting = ctx.svc.smtp.waitFor({ to: "ANN@shop.test", subject: /^Welcome/ });
  await send(["joann@shop.test"], "Subject: Welcome, Joann\n\nHello");
  await send(["ann@shop.test", "audit@shop.test"], WELCOME);
  const message = await waiting;
  expect(message.links).toEqual(["https://shop.test/confirm?token=abc&next=1", "https://shop.test/help"]);
  expect(message).toMatchObject({
    from: "shop@shop.test",
    to: ["ann@shop.test"],
    bcc: ["audit@shop.test"],
    subject: "Welcome to the café",
    attachments: [{ name: "terms.csv", contentType: "text/csv", size: 3 }],
  });
  expectRaw("the URL", ctx.svc.smtp.url).toBe("smtp://smtp:2525");
});

for (const subject of ["Receipt", "Reminder"]) {
  env.test(`only the ${subject}`, { dependsOn: welcomed }, async (ctx) => {
    await send(["ann@shop.test"], `Subject: ${subject}\n\nHello`);
    expect((await ctx.svc.smtp.waitFor({ to: "ann@shop.test" })).subject).toBe(subject);
    const inbox = await ctx.svc.smtp.list({ to: "ann@shop.test" });
    expect(inbox.map((message) => message.subject)).toEqual(["Welcome to the café", subject]);
  });
}

env.test("no message", { dependsOn: welcomed }, async (ctx) => {
  const { smtp } = ctx.svc;
  await expect(smtp.waitFor({ body: "Confirm" }, { timeout: 50 })).rejects.toThrow(
    `no new message for { body: 'Confirm' } came to "smtp" within 50 ms
its latest messages:
  "Welcome, Joann" to joann@shop.test
  "Welcome to the café" to ann@shop.test, audit@shop.test (an earlier waitFor gave it)`,
  );
  expectRaw("a typo", () => smtp.waitFor({ to: undefined })).toThrow(`"to" is undefined`);
  expect(await smtp.list({ from: "shop@shop.test" })).toHaveLength(2);
  await smtp.clear();
  expect(await smtp.list()).toEqual([]);
});
