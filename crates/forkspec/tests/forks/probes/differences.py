"""Each of these holds in a fork that was never restored, and in no other."""
import signal, struct
from socket import *
from probe import *


@probe("Device and inode numbers")
def _():
    identity = lambda: [os.stat("/tmp").st_dev, os.fstat(1).st_ino]
    before = identity()
    yield
    same(identity(), before)


@probe("Start times and processor time")
def _():
    started = lambda: open("/proc/self/stat").read().split()[21]
    before = started()
    yield
    same(started(), before)


@probe("The two ends of a Unix connection")
@apart
def _():
    become(1234)
    near, _ = socketpair()
    yield
    same(struct.unpack("3i", near.getsockopt(SOL_SOCKET, SO_PEERCRED, 12))[1:], (1234, 1234))


@probe("The error on a connection that was reset")
def _():
    listener = create_server(("127.0.0.1", 0))
    client, (server, _) = create_connection(listener.getsockname()), listener.accept()
    server.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("2i", 1, 0)), server.close()
    yield
    same(client.getsockopt(SOL_SOCKET, SO_ERROR), errno.ECONNRESET)


@probe("An edge-triggered `signalfd` or `epoll` set in an `epoll` set")
def _():
    outer, inner = select.epoll(), select.epoll()
    source, sink = os.pipe()
    os.write(sink, b"x")
    inner.register(source, select.EPOLLIN), outer.register(inner, select.EPOLLIN | select.EPOLLET)
    same(len(outer.poll(0)), 1)
    yield
    same(outer.poll(0), [])


@probe("A repeating POSIX timer that is set to a time of day, while its signal waits")
@apart
def _():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    # Far from the timers of timers.py: one that is due at the very same time would lend it its own.
    start, interval = int(time.time()) - 1, 90_000
    timer = posix_timer(time.CLOCK_REALTIME, signal.SIGRTMIN, (interval, 0, start, 0), is_absolute=True)
    yield
    assert time.time() + time_left(timer) < start + interval + 0.001


@probe("`MCL_FUTURE`, while nothing is locked yet")
@apart
def _():
    ok(libc.mlockall(2))
    same(locked_bytes(), 0)
    yield
    libc.mmap(None, PAGE, 3, 0x22, -1, 0)
    assert locked_bytes()


@probe("A controlling terminal")
@apart
def _():
    os.setsid()
    master, slave = os.openpty()
    os.open(os.ttyname(slave), os.O_RDWR)

    def opens_it():
        yield
        os.open("/dev/tty", os.O_RDWR)

    child = Apart(opens_it)
    yield
    child.check()
