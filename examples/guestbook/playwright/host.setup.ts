import { expect, test } from "@playwright/test";

test("the host signs first", async ({ request }) => {
  await expect(await request.post("/", { form: { author: "The host" } })).toBeOK();
});
