"""Sets up every probe, with a process for each file, and checks them all when asked."""
import http.server, importlib, json, os, signal, traceback
import probe


def group(name):
    def steps():
        importlib.import_module(name)
        running = [(row, make()) for row, make in probe.registered]
        for _, each in running:
            next(each)
        yield
        outcomes = []
        signal.signal(signal.SIGALRM, lambda *_: probe.same("blocked", "done"))
        for row, each in running:
            try:
                signal.alarm(30)
                next(each, None)
                outcomes.append([row, "holds"])
            except Exception:
                outcomes.append([row, traceback.format_exc()])
        signal.alarm(0)
        yield outcomes

    return probe.Apart(steps)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        outcomes = [outcome for each in groups for outcome in each.check()] if self.path == "/check" else []
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(outcomes).encode())


os.chdir("/tmp")
groups = [group(name) for name in ["files", "ipc", "memory", "processes", "sockets", "timers", "differences"]]
http.server.HTTPServer(("", 80), Handler).serve_forever()
