import { expect, test } from "bun:test";
import { findLinks } from "../src/features/components/links";
import { cleanUpAfterEach, discover, harnessFor, IMAGE, project, show } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

function index(services, before = "") {
  return `import { defineEnvironment } from "forkspec";
import { k3s, kubernetes, mail, s3, supabase } from "forkspec/components";
const image = ${IMAGE}; ${before}
export const env = defineEnvironment({ name: "shop", services: {
${services}
} });
export default env.project();`;
}

function load(services, files = {}, before = "") {
  return discover(project({ "forkspec/index.ts": index(services, before), ...files }));
}

async function members(...args) {
  const { suite, problem } = await load(...args);
  if (problem) throw new Error(show(problem));
  return Object.fromEntries(suite.environment.services.map((service) => [service.name, service]));
}

function dependencies(services) {
  return Object.fromEntries(Object.values(services).map(({ name, dependsOn }) => [name, dependsOn]));
}

const SEARCH = `search: {
  main: "api",
  alias: "the search",
  services: (key) => ({
    db: { image },
    api: { image, dependsOn: [key("db"), "db"], env: { DB: key("db") } },
    indexer: { image, dependsOn: [key("api")], helpers: (ctx) => ({ key: ctx.service }) },
  }),
  helpers: (ctx) => ({ key: ctx.service }),
}, db: { image }`;

test("a group stands for its members, and others wait for them all", async () => {
  const services = await members(
    `a: { image, dependsOn: ["search"] }, ${SEARCH}, b: { image, dependsOn: ["the search"] },
     c: { image, dependsOn: ["search-db"] }`,
  );
  const all = ["search-db", "search", "search-indexer"];
  expect(dependencies(services)).toEqual({
    a: all,
    b: all,
    c: ["search-db"],
    db: [],
    "search-db": [],
    search: ["search-db", "db"],
    "search-indexer": ["search"],
  });
  expect(services.search.env).toEqual({ DB: "search-db" });
});

test("a group's helpers are under its key", async () => {
  const harness = await harnessFor(
    `env.test("keys", async (ctx) => {
      expectRaw("keys", [ctx.svc.search.key, ctx.svc["search-indexer"].key]).toEqual(["search", "search-indexer"]);
    });`,
    { "forkspec/index.ts": index(SEARCH) },
  );
  await harness.pass("keys");
});

const STACK = `const stack = supabase({ dir: "supabase", env: { auth: { GOTRUE_SITE_URL: "https://shop.test" } } });`;
const BOTH = `app: { image, env: stack.appEnv, dependsOn: [stack.ready] }, sb: stack.group`;
const CONFIG = `# The project's settings
[api]
schemas = ["public", "shop"]
[db]
major_version = 15
[storage]
file_size_limit = "1.5MB"
[auth]
enable_signup = false
additional_redirect_urls = ["https://a.test", "https://b.test"]
[auth.email]
enable_confirmations = true
[auth.external.github]
enabled = true
client_id = "id"
secret = "env(UNSET)"
[auth.external.apple]
enabled = false
[studio]
openai_api_key = "env(UNSET)"
`;

test.each([
  ["", true],
  ["[local_smtp]\nenabled = false", false],
  ["[inbucket]\nenabled = false", false],
  ["[inbucket]\nenabled = false\n[local_smtp]\nenabled = true", true],
])("with %p, that supabase has a mail server is %p", async (toml, hasMail) => {
  expect("sb-mail" in (await members(BOTH, { "supabase/config.toml": toml }, STACK))).toBe(hasMail);
});

test("supabase follows config.toml, however it was saved, and is the same on every load", async () => {
  const services = await members(BOTH, { "supabase/config.toml": CONFIG }, STACK);
  const windows = `\uFEFF${CONFIG.replaceAll("\n", "\r\n")}`;
  expect(await members(BOTH, { "supabase/config.toml": windows }, STACK)).toEqual(services);
  expect(dependencies(services)).toEqual({
    app: Object.keys(services).filter((name) => name !== "app"),
    sb: [],
    "sb-mail": [],
    "sb-auth": ["sb"],
    "sb-realtime": ["sb"],
    "sb-storage": ["sb"],
    "sb-migrations": ["sb", "sb-auth", "sb-realtime", "sb-storage"],
    "sb-rest": ["sb-migrations"],
    "sb-gateway": [],
  });
  expect(services.sb.image.reference).toStartWith("supabase/postgres:15.");
  expect(services["sb-rest"].env.PGRST_DB_SCHEMAS).toBe("public,shop");
  expect(services["sb-storage"].env.FILE_SIZE_LIMIT).toBe("1572864");
  expect(services["sb-auth"].env).not.toHaveProperty("GOTRUE_EXTERNAL_APPLE_ENABLED");
  expect(services["sb-auth"].env).toMatchObject({
    GOTRUE_SITE_URL: "https://shop.test",
    GOTRUE_DISABLE_SIGNUP: "true",
    GOTRUE_MAILER_AUTOCONFIRM: "false",
    GOTRUE_URI_ALLOW_LIST: "https://a.test,https://b.test",
    GOTRUE_EXTERNAL_GITHUB_CLIENT_ID: "id",
    GOTRUE_SMTP_HOST: "sb-mail",
  });

  const { files, routes } = services["sb-gateway"];
  expect(`https://${routes[0].hostname}`).toBe(services.app.env.SUPABASE_URL);
  const kong = JSON.parse(files[0].content);
  expect(kong.consumers[0].keyauth_credentials).toEqual([{ key: services.app.env.SUPABASE_ANON_KEY }]);
  for (const { url } of kong.services) {
    const { hostname, port } = new URL(url);
    const target = Object.values(services).find(({ name, hostnames }) =>
      [name, ...hostnames].includes(hostname),
    );
    expect(target.ports).toContain(Number(port));
  }
});

const group = (fields) => [
  `g: { main: "a", services: (key) => ({ a: { image }, b: { image } }), ${fields} }`,
];
const config = (toml) => [`sb: supabase({ dir: "supabase" }).group`, { "supabase/config.toml": toml }];

const MISTAKES = {
  "members that are no function": [`g: { main: "a", services: { a: { image } } }`],
  "no main member": group("main: undefined"),
  "a main member that is none": group(`main: "c"`),
  "a misspelt member": group(
    `services: (key) => ({ a: { image, dependsOn: [key("stroe")] }, store: { image } })`,
  ),
  "a service's field on a group": group(`dependsOn: ["db"]`),
  "a wrong member": group("services: () => ({ a: { image },\nb: { image, prots: [1] } })"),
  "a group in a group": group(`services: () => ({ a: { main: "b", services: () => ({}) } })`),
  "a member's key that is taken": [`${group("")},\n"g-b": { image }`],
  "a wrong bucket": [`files: s3({ buckets: ["My_Files"] })`],
  "a short secret": [`files: s3({ secretAccessKey: "short" })`],
  k3s: [`k8s: k3s({ version: "v1.34.3+k3s1" })`],
  "no Kubernetes client": ["k8s: kubernetes()"],
  "a misspelt image": [`k8s: kubernetes({ images: { apiserver: "x" } })`],
  "no config.toml": [`sb: supabase({ dir: "db" }).group`],
  "supabase without .group": [`sb: supabase({ dir: "supabase" })`, { "supabase/config.toml": "" }],
  "broken TOML": config("[api]\nschemas = = 1\n"),
  "a setting of the wrong type": config(`[auth]\nenable_signup = "no"`),
  "a variable that the suite lacks": config(`[auth]\nsite_url = "env(SITE)"`),
  "another Postgres": config("[db]\nmajor_version = 14"),
  "a seed that is missing": config(`[db.seed]\nsql_paths = ["./seed.sql", "./sedes/*.sql"]`),
};

test.each(Object.keys(MISTAKES))("%s", async (name) => {
  expect(show((await load(...MISTAKES[name])).problem)).toMatchSnapshot();
});

test.each([
  [`<A HREF='/a?x&#61;1&amp;y&#x3D;2'>a</A><a href="#top"><!-- <a href="/b"> -->`, "", ["/a?x=1&y=2"]],
  [`<a href="https://a.test/?a=1&copy=2&amp;amp;">`, "", ["https://a.test/?a=1&copy=2&amp;"]],
  ["", "See <https://a.test/x>, or https://a.test/y?z=1.", ["https://a.test/x", "https://a.test/y?z=1"]],
  ["", "(https://a.test/A_(b)) [https://a.test/c]", ["https://a.test/A_(b)", "https://a.test/c"]],
  ["", "[https://a.test/x](https://a.test/y)", ["https://a.test/x", "https://a.test/y"]],
  ["", "https://a.test/t/ab-_\nhttps://a.test/?t=YQ==", ["https://a.test/t/ab-_", "https://a.test/?t=YQ=="]],
])("the links of %j and %j", (html, text, links) => {
  expect(findLinks(html, text)).toEqual(links);
});

test("a link is found whole, however a message sets it off", () => {
  const { pick, some } = seeded(1);
  for (let round = 0; round < 300; round++) {
    const middle = some(8, () => pick([..."a/?&=.,;%#-é", "(b)", "&amp;"])).join("");
    const link = `https://a.test/${middle}${pick([..."z9/=_-", "(c)"])}`;
    const [before, after] = pick([" .", "()", "<>", '""', "[]", "\n\n", "**", " ,"]);
    expect(findLinks("", `See${before}${link}${after} today`)).toEqual([link]);
    const escaped = link.replace(/[&=]/g, (mark) => pick([Bun.escapeHTML(mark), `&#${mark.charCodeAt(0)};`]));
    expect(findLinks(`<a href="${escaped}">a</a>`, link)).toEqual([link]);
  }
});
