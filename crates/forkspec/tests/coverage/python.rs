use crate::{hits, selected_by, suite};

const APP: &str = r#"import os, threading

def priced():
    return "in priced é"

def threaded():
    return "in threaded"

def doomed():
    return "in doomed"

def idle():
    return "in idle"

def app(environ, start):
    path = environ["PATH_INFO"]
    if path == "/price":
        priced()
    if path == "/thread":
        thread = threading.Thread(target=threaded)
        thread.start()
        thread.join()
    if path == "/kill":
        if os.fork() == 0:
            doomed()
            os.kill(os.getpid(), 9)
        os.wait()
    start("200 OK", [])
    return [b""]
"#;

/// The second service is without sys.monitoring, as Python was before 3.12.
#[test]
fn recycled_workers_threads_and_killed_processes_have_all_reported() {
    let project = suite(
        r#"const service = (folder, prelude) => ({
            image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends gunicorn\n" },
            volumes: [{ source: folder, target: "/app" }], workdir: "/app", user: "www-data",
            files: [{ path: "/usr/lib/python3/dist-packages/prelude.pth", content: prelude }],
            command: "exec gunicorn -b :8000 --workers 2 --max-requests 1 app:app",
            readyCheck: { type: "http", port: 8000 }, coverage: python(),
        });
        export const env = defineEnvironment({ name: "python", services: {
            new: service("new", ""), old: service("old", "import sys; del sys.monitoring\n"),
        } });
        const both = (path) => async (ctx) => { for (const host of ["new", "old"]) await get(`http://${host}:8000${path}`)(ctx); };
        for (const name of ["price", "thread", "kill"]) env.test(name, both(`/${name}`));
        env.test("isolated", async (ctx) => {
            const code = "import subprocess; subprocess.run(['python3', '-I', '-c', ''])";
            expect((await ctx.exec("new", ["python3", "-c", code])).exitCode).toBe(0);
        });"#,
    )
    .file("new/app.py", APP)
    .file("old/app.py", &format!("import sys\nassert sys.gettrace()\n{APP}"));
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(4);
    assert_eq!(run.record["warnings"], serde_json::json!([]));

    for file in ["new/app.py", "old/app.py"] {
        assert_eq!(selected_by(&project, file, "in priced"), "isolated price");
        let lines = ["in priced", "in threaded", "in doomed", "in idle"];
        assert_eq!(lines.map(|line| hits(&project, file, line)), [1, 1, 1, 0].map(Some), "{file}");
    }
}
