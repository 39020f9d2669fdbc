"""Each of these holds in a fork that was never restored, and in no other."""
import struct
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


@probe("An error that waits on a socket")
def _():
    refused = socket(AF_INET, SOCK_DGRAM)
    refused.connect(("127.0.0.1", 1)), refused.send(b"?")
    yield
    same(refused.getsockopt(SOL_SOCKET, SO_ERROR), errno.ECONNREFUSED)


@probe("An `epoll` set that holds a `signalfd` or another set")
def _():
    outer, inner, event = select.epoll(), select.epoll(), os.eventfd(1)
    outer.register(inner), outer.register(event, select.EPOLLIN | select.EPOLLET)
    same(len(outer.poll(0)), 1)
    yield
    same(outer.poll(0), [])


@probe("A POSIX timer that is set to a time of day")
def _():
    timer, setting, due = ctypes.c_void_p(), ctypes.create_string_buffer(32), int(time.time()) + 5000
    ok(libc.timer_create(time.CLOCK_REALTIME, struct.pack("lii48x", 0, 0, 1), ctypes.byref(timer)))
    ok(libc.timer_settime(timer, 1, struct.pack("4l", 0, 0, due, 0), None))
    yield
    now = time.time()
    ok(libc.timer_gettime(timer, setting))
    _, _, seconds, nanoseconds = struct.unpack("4l", setting)
    assert now + seconds + nanoseconds / 1e9 < due + 0.001


@probe("`MCL_FUTURE` and `MLOCK_ONFAULT`")
@apart
def _():
    locked = lambda: open("/proc/self/status").read().split("VmLck:")[1].split()[0]
    ok(libc.mlockall(2))
    yield
    before = locked()
    libc.mmap(None, PAGE, 3, 0x22, -1, 0)
    assert locked() != before
