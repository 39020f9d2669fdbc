import { type Browser, defineEnvironment, expect } from "forkspec";

interface User {
  id: number;
  name: string;
  deletedAt: Date | null;
}

class Counter {
  #count = 0;
  add(by: number): number {
    this.#count += by;
    return this.#count;
  }
}

declare function pick(key: "id"): number;
declare function pick(key: "name"): string;

const helpers = {
  token: "",
  get ready() {
    return true;
  },
  user: async (name: string): Promise<User> => ({ id: 1, name, deletedAt: null }),
  users: async (): Promise<User[]> => [],
  count: () => 1,
  first: <T>(items: T[]): T[] => items.slice(0, 1),
  open: async (page: Browser) => ({ page, title: page.getByRole("heading") }),
  each: (visit: (user: User) => void): void => void visit,
  rows: () => new Bun.SQL().unsafe<User[]>("select"),
  admin: { name: () => "Ada" },
  counter: new Counter(),
  pick,
};

const env = defineEnvironment({
  name: "shop",
  services: { app: { image: { type: "registry", reference: "forkspec/debian" }, helpers: () => helpers } },
});

env.test("results are wrapped", async ({ svc: { app } }) => {
  const user = await app.user("Ada");
  expect(user.name).toBe("Ada");
  expect(user.deletedAt).toBeNull();
  expect(await app.user(user.name)).toEqual(user.unwrap());
  expect((await app.users())[0].id).toBe(1);
  expect((await app.users()).map(({ id }) => id)).toEqual([1]);
  expect((await app.users()).find(({ id }) => id === 1)).toBeDefined();
  expect((await app.rows())[0].id).toBe(1);
  expect(app.admin.name()).toBe("Ada");
  expect(app.counter.add(1)).toBe(1);
  expect(app.ready).toBe(true);
  // @ts-expect-error: a number is no name
  await app.user(1);
  // @ts-expect-error: a field is no helper, and stays plain
  expect(app.token).toBe("");
});

env.test("results fit where plain ones do", async (ctx) => {
  const { app } = ctx.svc;
  app satisfies typeof helpers;
  (await app.user("Ada")) satisfies User;
  (await app.users()).map(({ name }) => name) satisfies string[];
  for (const { name } of await app.users()) name.toUpperCase();
  (app.count() + 1) satisfies number;
  app.first([1]) satisfies number[];
  app.pick("id") satisfies number;
  app.counter satisfies Counter;
  app.each((user) => user.id satisfies number);
  app.token = "new";
  await app.rows().values();
  await expect((await app.open(await ctx.browser())).title).toBeVisible();
});
