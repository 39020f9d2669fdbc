import { expect, expectRaw } from "forkspec";
import { env, files } from "../index";

const ODD = "a b/c+d&<é>'(1)?#%2F.txt";

const stored = env.test("an object", async (ctx) => {
  await ctx.svc.files.put("uploads", ODD, "héllo", { metadata: { Owner: "ann" } });
  expect(await ctx.svc.files.get("uploads", ODD)).toMatchObject({
    size: 6,
    text: "héllo",
    contentType: "text/plain; charset=utf-8",
    metadata: { owner: "ann" },
  });
  const variables = files.appEnv("files");
  const app = new Bun.S3Client({
    endpoint: variables.AWS_ENDPOINT_URL_S3,
    accessKeyId: variables.AWS_ACCESS_KEY_ID,
    secretAccessKey: variables.AWS_SECRET_ACCESS_KEY,
    region: variables.AWS_REGION,
    bucket: "uploads",
  });
  await app.write("from-app", new Uint8Array([0, 255]));
  expect((await ctx.svc.files.get("uploads", "from-app"))?.bytes).toEqual(new Uint8Array([0, 255]));
  expectRaw("what another client lists", (await app.list()).contents?.[0]?.key).toBe(ODD);
});

for (const name of ["left", "right"]) {
  env.test(`only the ${name} bucket`, { dependsOn: stored }, async (ctx) => {
    const { files } = ctx.svc;
    await files.createBucket(name);
    await ctx.fetch(files.presign("uploads", name, "PUT"), { method: "PUT", body: name });
    await files.delete("uploads", "from-app");
    expect(await files.buckets()).toEqual([name, "uploads"]);
    expect(await files.list("uploads")).toEqual([
      { key: ODD, size: 6 },
      { key: name, size: name.length },
    ]);
    expect(await (await ctx.fetch(files.presign("uploads", ODD))).text()).toBe("héllo");
    await files.deleteBucket(name);
    expect(await files.buckets()).toEqual(["uploads"]);
  });
}

env.test("many objects, and none", { dependsOn: stored }, async (ctx) => {
  const { files } = ctx.svc;
  expect(await files.get("uploads", "missing")).toBeNull();
  await expect(files.get("uplodas", "from-app")).rejects.toThrow(`NoSuchBucket for "uplodas/from-app"`);
  await expect(files.deleteBucket("uploads")).rejects.toThrow("BucketNotEmpty");
  expectRaw("dots", () => files.get("uploads", "a/../from-app")).toThrow("must be a plain key");
  // One more than a page.
  for (let start = 0; start < 1001; start += 13) {
    await Promise.all(Array.from({ length: 13 }, (_, n) => files.put("uploads", `many/${start + n}`, "")));
  }
  expect(await files.list("uploads", "many/")).toHaveLength(1001);
});
