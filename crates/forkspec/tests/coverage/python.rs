use crate::{hits, selected_by, suite};

const APP: &str = r#"import _thread, os, signal, sys, threading, pkg

def priced():
    return "in priced é"

def threaded():
    return "in threaded"

def doomed():
    return "in doomed"

def signalled(*_):
    return "in signalled"

def idle():
    return "in idle"

def raw(lock):
    lock.release()

def deep():
    deep()

def app(environ, start):
    path = environ["PATH_INFO"]
    if path == "/price":
        priced()
    if path == "/thread":
        thread = threading.Thread(target=threaded)
        thread.start()
        thread.join()
        # Nothing is traced in an audit hook, as in the adapter's own code.
        signal.signal(signal.SIGUSR2, signalled)
        sys.addaudithook(lambda event, _: event == "now" and signal.raise_signal(signal.SIGUSR2))
        sys.audit("now")
    if path == "/raw":
        lock = threading.Lock()
        lock.acquire()
        _thread.start_new_thread(raw, (lock,))
        lock.acquire()
    if path == "/deep":
        try:
            deep()
        except RecursionError:
            priced()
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
        for (const name of ["price", "thread", "raw", "deep", "kill"]) env.test(name, both(`/${name}`));
        env.test("own-path", async (ctx) => {
            const command = ["python3", "-c", "import app; app.priced()"];
            expect((await ctx.exec("new", command, { env: { PYTHONPATH: "/app" } })).exitCode).toBe(0);
        });
        env.test("isolated", async (ctx) => {
            const code = "import subprocess; subprocess.run(['python3', '-I', '-c', ''])";
            expect((await ctx.exec("new", ["python3", "-c", code])).exitCode).toBe(0);
        });"#,
    )
    .file("new/app.py", APP)
    .file("new/pkg/__init__.py", "")
    .file("old/pkg/__init__.py", "")
    .file("old/app.py", &format!("import sys\nassert sys.gettrace()\n{APP}"));
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(7);
    assert_eq!(run.record["warnings"], serde_json::json!([]));

    for (file, priced) in
        [("new/app.py", "deep isolated own-path price"), ("old/app.py", "deep isolated price")]
    {
        assert_eq!(selected_by(&project, file, "in priced"), priced);
        let lines = ["lock.release", "in threaded", "in doomed", "in signalled", "in idle"];
        assert_eq!(
            lines.map(|line| hits(&project, file, line)),
            [1, 1, 1, 1, 0].map(Some),
            "{file}"
        );
    }

    // No report led back to the empty file, though one does now.
    project.write("new/pkg/__init__.py", "RATE = 'a rate'\n");
    project.test(&["--filter", "price"]).exits(0);
    assert_eq!(
        selected_by(&project, "new/app.py", "in idle"),
        "deep isolated kill own-path raw thread"
    );
}
