//! A dependency's new version selects the tests that loaded it. The packages are made in the build.

use crate::project::Project;

const TESTS: &str = r#"
    export const env = defineEnvironment({ name: "dependencies", services: { app } });
    const says = (name, command, text) => env.test(name, async (ctx) => expect((await ctx.exec("app", command)).stdout).toContain(text));
    for (const name of ["early", "late", "other"])
      env.test(name, async (ctx) => expect(await (await ctx.fetch(`http://app:3000/${name}`)).text()).toBe(`${name} 1`));"#;

const NPM: &str = r#"FROM forkspec/node
RUN mkdir /packs && cd /packs && for name in early late other; do for version in 1 2; do mkdir package && \
    echo "{\"name\": \"$name\", \"version\": \"1.$version.0\"}" > package/package.json && \
    echo "module.exports = '$name $version';" > package/index.js && touch package/only-in-$version.js && \
    tar czf $name-$version.tgz package && rm -r package; done; done
WORKDIR /app
COPY app /app
RUN npm ci --offline --no-audit
"#;

fn lockfile(versions: [u8; 3]) -> String {
    let packages = ["early", "late", "other"].into_iter().zip(versions).map(|(name, version)| {
        let file = format!("file:../packs/{name}-{version}.tgz");
        format!(r#""node_modules/{name}": {{ "version": "1.{version}.0", "resolved": "{file}" }}"#)
    });
    let packages = Vec::from_iter(packages).join(", ");
    format!(r#"{{ "lockfileVersion": 3, "packages": {{ "": {MANIFEST}, {packages} }} }}"#)
}

const MANIFEST: &str = r#"{ "dependencies": { "early": "^1", "late": "^1", "other": "^1" } }"#;

#[test]
fn stress_a_new_lockfile_selects_the_tests_that_loaded_the_package() {
    let service = r#"import { node } from "forkspec/coverage";
        const app = { image: { type: "dockerfile", path: "Dockerfile" }, command: "node server.js", ports: [3000], coverage: node() };"#;
    let server = r#"require("early");
        require("node:http").createServer((q, a) => a.end(require(q.url.slice(1)))).listen(3000);"#;
    let project = Project::suite(&format!("{service}{TESTS}"))
        .file("Dockerfile", NPM)
        .file("app/server.js", server)
        .file("app/package.json", MANIFEST)
        .file("app/package-lock.json", &lockfile([1, 1, 1]));
    project.test(&[]).passes(3);
    project.write("app/package-lock.json", &lockfile([1, 2, 1]));
    insta::assert_snapshot!(project.test(&["--affected"]).exits(1).selected(), @r#"late: the build of service "app" changed /app/node_modules/late/package.json, and it opened that"#);
    project.write("app/package-lock.json", &lockfile([2, 1, 1]));
    let selected = project.test(&["--affected"]).exits(1).selected();
    assert_eq!(selected.matches("and the boot opened that").count(), 2, "{selected}");
}

const PIP: &str = r#"FROM forkspec/debian
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
COPY wheels.py /
RUN mkdir /wheels && python3 /wheels.py
WORKDIR /app
COPY app /app
RUN pip install --break-system-packages --no-index --find-links /wheels -r requirements.txt
"#;

const WHEELS: &str = r#"import zipfile
for name in ["early", "late", "other", "plugin"]:
    for version in "12":
        with zipfile.ZipFile(f"/wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
            about = f"{name}-{version}.dist-info"
            wheel.writestr(f"{name}/__init__.py", f"text = '{name} {version}'")
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
            if version == "2":
                wheel.writestr(f"{about}/entry_points.txt", f"[shop]\n{name} = {name}:text\n")
"#;

const PYTHON: &str = r#"import early, http.server, importlib.metadata
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        if name == "version":
            text = importlib.metadata.version("late")
        elif name == "plugins":
            text = str(len(importlib.metadata.entry_points(group="shop")))
        else:
            text = importlib.import_module(name).text
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + text.encode())
http.server.HTTPServer(("", 3000), Handler).serve_forever()
"#;

#[test]
fn stress_a_new_requirement_selects_the_tests_that_loaded_the_package() {
    let service = r#"const app = { image: { type: "dockerfile", path: "Dockerfile" }, command: "python3 server.py", ports: [3000] };"#;
    let more = r#"
        for (const [name, text] of [["version", "1"], ["plugins", "0"]])
          env.test(name, async (ctx) => expect(await (await ctx.fetch(`http://app:3000/${name}`)).text()).toBe(text));
        says("lists", "ls /usr/local/lib/python3*/dist-packages", "late-1");"#;
    let project = Project::suite(&format!("{service}{TESTS}{more}"))
        .file("Dockerfile", PIP)
        .file("wheels.py", WHEELS)
        .file("app/server.py", PYTHON)
        .file("app/requirements.txt", "early==1\nlate==1\nother==1\n");
    project.test(&[]).passes(6);
    project.edit("app/requirements.txt", "late==1", "late==2");
    let run = project.test(&["--affected"]).exits(1);
    let ran = run.statuses().into_iter().filter(|(_, status)| *status != "unaffected");
    let failed = ["late", "version", "plugins", "lists"].map(|name| (name, "failed"));
    assert_eq!(Vec::from_iter(ran), failed, "{}", run.selected());

    // The boot has listed the folder, and may have missed the new package there.
    project.edit("app/requirements.txt", "late==2", "late==1\nplugin==1");
    let selected = project.test(&["--affected"]).passes(6).selected();
    assert_eq!(selected.matches("and the boot listed its folder").count(), 2, "{selected}");
}
