"""Holds, all at once, what no snapshot can."""
import fcntl, struct, threading
from socket import *
from probe import *

os.chdir("/tmp")
slow = create_server("\0slow", family=AF_UNIX)


def visit():
    become(1234)
    (visitor := socket(AF_UNIX)).connect("\0slow")
    yield


visitor = Apart(visit)

for name, lock in [("whole", lambda fd: fcntl.flock(fd, fcntl.LOCK_SH)), ("part", lambda fd: fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 1, 0)))]:
    fd = written(name)
    lock(fd), libc.mmap(None, PAGE, 1, 2, fd, 0), os.close(fd)

ok(libc.mq_open(b"/jobs", os.O_CREAT | os.O_RDWR, 0o600, None))

written("log")
ok(libc.inotify_add_watch(ok(libc.inotify_init()), b"log", 4))
os.unlink("log")

listener = create_server(("127.0.0.1", 0))
client, (server, _) = create_connection(listener.getsockname()), listener.accept()
client.send(b"!", MSG_OOB)

raw = socket(AF_INET, SOCK_RAW, 253)
raw.sendto(b"raw", ("127.0.0.1", 0))

routes = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)
routes.send(struct.pack("IHHII", 16, 1, 5, 0, 0))

crowd = socket(AF_INET, SOCK_DGRAM)
crowd.setsockopt(SOL_SOCKET, SO_BROADCAST, 1), crowd.bind(("", 9)), crowd.sendto(b"all", ("127.255.255.255", 9))

near, far = socketpair(AF_UNIX, SOCK_DGRAM)
near.send(b"")

named, unnamed = socket(AF_UNIX, SOCK_DGRAM), socket(AF_UNIX, SOCK_DGRAM)
named.bind("\0from"), unnamed.bind("\0to"), named.sendto(b"reply to me", "\0to")

failed = socket()
failed.setblocking(False), failed.connect_ex(("127.0.0.1", 1))

ok(libc.timer_create(time.CLOCK_REALTIME, struct.pack("lii48x", 0, 0, 1), ctypes.byref(ctypes.c_void_p())))

# The child waits for a writer, before it can start its program.
os.mkfifo("fifo")
actions, argv = ctypes.create_string_buffer(256), (ctypes.c_char_p * 2)(b"true")
libc.posix_spawn_file_actions_init(actions), libc.posix_spawn_file_actions_addopen(actions, 0, b"fifo", os.O_RDONLY, 0)
threading.Thread(target=libc.posix_spawn, args=[None, b"/bin/true", actions, None, argv, None]).start()
soon(lambda: any(open(f"/proc/self/task/{thread}/children").read() for thread in os.listdir("/proc/self/task")))

print("up", flush=True)
time.sleep(600)
