/** The server to which Alice has Miniflux send its webhooks. It checks their signatures. */

import { createHmac } from "node:crypto";
import { defineFake } from "forkspec";

export const WEBHOOK_URL = "https://hooks.example/miniflux";
export const WEBHOOK_SECRET = "webhook-secret";

interface Delivery {
  event_type: "new_entries" | "save_entry";
  entry?: { title: string };
  entries?: { title: string }[];
}

export const webhook = defineFake({
  name: "Webhook",
  hostnames: ["hooks.example"],
  state: (): Delivery[] => [],

  async handler(request, deliveries) {
    const body = await request.text();
    const signature = createHmac("sha256", WEBHOOK_SECRET).update(body).digest("hex");
    // A handler that throws fails the running test, even if the app ignores the 500.
    if (request.headers.get("x-miniflux-signature") !== signature) throw new Error("the signature is wrong");
    deliveries.push(JSON.parse(body));
    return new Response(null, { status: 204 });
  },

  helpers: ({ state: deliveries }) => ({
    deliveries: () => [...deliveries],
    last: () => deliveries.at(-1),
  }),
});
