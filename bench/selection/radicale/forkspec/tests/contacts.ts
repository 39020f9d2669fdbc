import { expect } from "forkspec";
import { dav, NAMESPACES } from "../helpers/dav";
import { contact } from "../helpers/items";
import { env } from "../index";

env.group("contacts", () => {
  const book = env.test("makes an address book", async (ctx) => {
    const ann = dav(ctx.fetch);
    const type = "<resourcetype><collection/><A:addressbook/></resourcetype>";
    const body = `<mkcol ${NAMESPACES}><set><prop>${type}</prop></set></mkcol>`;
    expect((await ann("MKCOL", "/ann/people/", body)).status).toBe(201);
    return ann;
  });

  const stored = env.test("stores contacts", { dependsOn: book }, async (ctx) => {
    expect((await ctx.parent("PUT", "/ann/people/bob.vcf", contact("bob", "Bob"))).status).toBe(201);
    expect((await ctx.parent("PUT", "/ann/people/eve.vcf", contact("eve", "Eve"))).status).toBe(201);
  });

  env.test("finds one by name", { dependsOn: stored }, async (ctx) => {
    const body = `<A:addressbook-query ${NAMESPACES}><prop><A:address-data/></prop><A:filter>
      <A:prop-filter name="FN"><A:text-match>eve</A:text-match></A:prop-filter></A:filter></A:addressbook-query>`;
    const found = await (await ctx.of(book)("REPORT", "/ann/people/", body)).text();
    expect(found).toContain("FN:Eve");
    expect(found).not.toContain("FN:Bob");
  });

  env.test("imports a whole book", async (ctx) => {
    const ann = dav(ctx.fetch);
    const cards = contact("bob", "Bob") + contact("eve", "Eve");
    expect((await ann("PUT", "/ann/old/", cards, { "content-type": "text/vcard" })).status).toBe(201);
    expect(await (await ann("GET", "/ann/old/eve.vcf")).text()).toContain("FN:Eve");
  });
});
