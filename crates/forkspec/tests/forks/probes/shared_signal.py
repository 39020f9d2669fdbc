"""Timers that share one signal, which is always pending. It says how many of their signals it has lost."""
import http.server, signal
from probe import *

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
ballast = b"x" * (32 << 20)
# They fire one by one during the dump that follows, which that memory draws out.
timers = [posix_timer(time.CLOCK_MONOTONIC, signal.SIGRTMIN, (0, 0, *divmod(1 + n * 10**7, 10**9))) for n in range(120)]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        soon(lambda: not any(map(time_left, timers)))
        lost = sum(not signal.sigtimedwait([signal.SIGRTMIN], 0.02) for _ in timers)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(lost).encode())


server = http.server.HTTPServer(("", 80), Handler)
print("up", flush=True)
server.serve_forever()
