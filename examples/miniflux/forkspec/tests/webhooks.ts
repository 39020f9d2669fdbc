/** Miniflux calls out, and the test looks at what arrived. */

import { expect } from "forkspec";
import { WEBHOOK_SECRET, WEBHOOK_URL } from "../fakes/webhook";
import { env } from "../index";
import { COMET, subscribed } from "./subscribing";

env.group("webhooks", () => {
  const announced = env.test("announces a new item", { dependsOn: subscribed }, async (ctx) => {
    const { alice, userId, feedId } = ctx.parent;
    // What Alice would enter on the page of her integrations, which has no API.
    await ctx.svc.db.sql`
      update integrations
      set webhook_enabled = true, webhook_url = ${WEBHOOK_URL}, webhook_secret = ${WEBHOOK_SECRET}
      where user_id = ${userId}`;

    ctx.fakes.site.publish("/sky.xml", "Aurora tonight");
    const response = await alice.send("PUT", `/feeds/${feedId}/refresh`);
    expect(response.status).toBe(204);

    const delivery = await ctx.poll("the webhook arrives", ctx.fakes.webhook.last);
    expect(delivery).toMatchObject({ event_type: "new_entries", entries: [{ title: "Aurora tonight" }] });
    return ctx.parent;
  });

  env.test("sends a saved entry", { dependsOn: announced }, async (ctx) => {
    const { alice, cometId } = ctx.parent;
    const response = await alice.send("POST", `/entries/${cometId}/save`);
    expect(response.status).toBe(202);

    // The first delivery is the parent's: a fake's state forks with the test.
    const delivery = await ctx.poll("another webhook arrives", () => ctx.fakes.webhook.deliveries()[1]);
    expect(delivery).toMatchObject({ event_type: "save_entry", entry: { title: COMET } });
  });
});
