import {
  type Carrier,
  type Ctx,
  defineEnvironment,
  defineFake,
  replayFake,
  type WrappedArray,
} from "../../src/index";
import { typeOf } from "./same";

interface MailHelpers extends Record<string, unknown> {
  count(): number;
}

const env = defineEnvironment({
  name: "shop",
  services: {},
  fakes: {
    pay: defineFake({
      name: "Pay",
      hostnames: ["api.pay.test"],
      state: () => ({ amounts: [] as number[] }),
      handler: (_, state) => Response.json(state.amounts),
      helpers: ({ state }) => ({
        amounts: () => state.amounts,
        add(amount: number) {
          state.amounts.push(amount);
        },
        find: (least?: number) => state.amounts.find((amount) => amount > (least ?? 0)),
      }),
    }),
    mail: defineFake<Set<string>, MailHelpers>({
      name: "Mail",
      hostnames: ["api.mail.test"],
      state: () => new Set(),
      handler: async () => new Response(),
      helpers: ({ state }) => ({ count: () => state.size }),
    }),
    maps: replayFake({ name: "Maps", hostnames: ["maps.test"], match: { ignoreQuery: true } }),
  },
  setup: (ctx) => ctx.fakes.pay.add(1),
});

export function check({ fakes }: Ctx<typeof env>): void {
  typeOf(fakes.pay.amounts()).is<WrappedArray<number>>();
  typeOf(fakes.pay.find()).is<Carrier<number> | undefined>();
  typeOf(fakes.mail.count()).is<Carrier<number>>();
  fakes.pay.add(fakes.mail.count());
  // @ts-expect-error an argument keeps its type
  fakes.pay.add("1");
  // @ts-expect-error a replay fake has no helpers
  fakes.maps.calls();
  // @ts-expect-error there is no such fake
  fakes.other;
}

// @ts-expect-error a handler gives a Response
defineFake({ name: "A", hostnames: [], handler: () => "text" });
