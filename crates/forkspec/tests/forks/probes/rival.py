"""Another service. It echoes a datagram, and leaves a mark if it ever gets the probes' lock or loses a timer."""
import fcntl, signal, socket, struct
from probe import *

echo = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
echo.bind(("", 7))
# The other ends of the probes' Unix connections.
stream, packets, log = (socket.socket(socket.AF_UNIX, kind) for kind in [socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM])
stream.bind("/volume/stream"), packets.bind("/volume/packets"), log.bind("/volume/log"), stream.listen(), packets.listen()
if not os.fork():
    (stream, _), (packets, _) = stream.accept(), packets.accept()
    with socket.socket(socket.AF_UNIX) as back:
        back.connect("/volume/back"), back.send(b"bye")
    packets.send(b"one"), packets.send(b"two"), stream.send(b"hello")
    while not os.path.exists("/volume/answer now"):
        time.sleep(0.05)
    stream.send(b"%d %d %s %s" % (len(stream.makefile("rb").read()), len(packets.recv(99_999)), log.recv(99), log.recv(99)))
    os._exit(0)

print("up", flush=True)
echo.sendto(*echo.recvfrom(99))
shared = os.open("/volume/shared.lock", os.O_RDWR)

# They are put off while it runs, so they fire one by one during a dump, which this memory draws out.
ballast, setting = b"x" * (32 << 20), ctypes.create_string_buffer(32)
timers = [(signal.SIGRTMIN + n, ctypes.c_void_p(), struct.pack("4l", 0, 0, 0, int(2e7 * 1.15**n))) for n in range(25)]
signal.pthread_sigmask(signal.SIG_BLOCK, [number for number, _, _ in timers])
for number, timer, delay in timers:
    ok(libc.timer_create(time.CLOCK_MONOTONIC, struct.pack("lii48x", 0, number, 0), ctypes.byref(timer)))
    ok(libc.timer_settime(timer, 0, delay, None))

while True:
    if not error_of(fcntl.lockf, shared, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 7):
        open("/volume/stolen lock", "w")
    for number, timer, delay in timers:
        ok(libc.timer_gettime(timer, setting))
        if not any(setting.raw) and not signal.sigtimedwait([number], 0):
            open("/volume/lost timer", "w")
        ok(libc.timer_settime(timer, 0, delay, None))
    time.sleep(0.002)
