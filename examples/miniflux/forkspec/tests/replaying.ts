/** The same request twice, and the two answers that were recorded for it. */

import { expect } from "forkspec";
import { ALMANAC_PASSWORD } from "../fakes/almanac";
import { env } from "../index";
import { account } from "./accounts";

env.test("follows a feed that needs a password", { dependsOn: account }, async (ctx) => {
  const { alice } = ctx.parent;
  const titles = async () => (await alice.entries()).map((entry) => entry.title);

  const feed = {
    feed_url: "https://almanac.example/moon.xml",
    username: "alice",
    password: ALMANAC_PASSWORD,
  };
  const subscription = await alice.send("POST", "/feeds", feed);
  expect(subscription.status).toBe(201);
  expect(await titles()).toEqual(["New moon"]);

  const { feed_id } = await subscription.json<{ feed_id: number }>();
  const refresh = await alice.send("PUT", `/feeds/${feed_id}/refresh`);
  expect(refresh.status).toBe(204);
  expect(await titles()).toEqual(["New moon", "First quarter"]);
});
