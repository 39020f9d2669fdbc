import fcntl, mmap, signal, sqlite3, struct, termios, threading
from probe import *


def map_file(fd):
    """Unlike Python's own, it keeps no descriptor."""
    return libc.mmap(None, PAGE, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd, 0)


def lock_request(mode, start, length):
    return struct.pack("hhqqi4x", mode, 0, start, length, 0)


def lock_at(path, byte):
    """The mode, start, length and process of the lock that another process meets."""
    ask = lambda: fcntl.fcntl(os.open(path, os.O_RDWR), fcntl.F_GETLK, lock_request(fcntl.F_WRLCK, byte, 1))
    return in_child(lambda: struct.unpack("h2xqqi4x", ask()))


@probe("POSIX locks")
def _():
    for path in ["plain.lock", "mapped.lock", "/volume/shared.lock"]:
        fd = written(path)
        fcntl.lockf(fd, fcntl.LOCK_EX, 10, 5)
        fcntl.lockf(fd, fcntl.LOCK_SH, 0, 100)
        if path != "plain.lock":
            map_file(fd)
    yield
    for path in ["plain.lock", "mapped.lock", "/volume/shared.lock"]:
        same(lock_at(path, 7), str((fcntl.F_WRLCK, 5, 10, os.getpid())))
        same(lock_at(path, 1 << 40), str((fcntl.F_RDLCK, 100, 0, os.getpid())))
    # Another service tries for this one all the time.
    assert not os.path.exists("/volume/stolen lock")


@probe("`flock` and OFD locks")
def _():
    whole, part = written("whole.lock"), written("part.lock")
    fcntl.flock(whole, fcntl.LOCK_EX)
    fcntl.fcntl(part, fcntl.F_OFD_SETLK, lock_request(fcntl.F_WRLCK, 3, 4))
    map_file(whole), map_file(part)
    yield
    same(error_of(fcntl.flock, open("whole.lock"), fcntl.LOCK_SH | fcntl.LOCK_NB), "EAGAIN")
    same(lock_at("part.lock", 4), str((fcntl.F_WRLCK, 3, 4, -1)))


@probe("`flock` and OFD locks")
@apart
def _():
    closed = written("closed.lock")
    fcntl.flock(closed, fcntl.LOCK_EX)
    place = map_file(closed)
    os.close(closed)
    yield
    take = lambda: error_of(fcntl.flock, open("closed.lock"), fcntl.LOCK_SH | fcntl.LOCK_NB)
    ctypes.memmove(place, b"new", 3)
    same([take(), open("closed.lock").read(4)], ["EAGAIN", "newx"])
    ok(libc.munmap(ctypes.c_void_p(place), PAGE))
    same(take(), None)


@probe("Leases")
def _():
    os.close(written("leased"))
    fd, breaks = os.open("leased", os.O_RDONLY), []
    signal.signal(signal.SIGIO, lambda *_: breaks.append(1))
    fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    yield
    same((fcntl.fcntl(fd, fcntl.F_GETLEASE), breaks), (fcntl.F_RDLCK, []))
    same(in_child(lambda: error_of(os.open, "leased", os.O_WRONLY | os.O_NONBLOCK)), "EAGAIN")
    soon(lambda: breaks)


@probe("SQLite's open databases")
@apart
def _():
    connect = lambda path: sqlite3.connect(path, isolation_level=None, timeout=0)
    paths = {"wal": "wal", "journal.db": "delete", "/dev/shm/wal": "wal"}
    first = {path: connect(path) for path in paths}
    for path, mode in paths.items():
        first[path].executescript(f"pragma journal_mode={mode}; create table t(n); insert into t values (1)")
    yield
    for path in paths:
        first[path].executescript("begin immediate; insert into t values (2)")
        other = f"import sqlite3; sqlite3.connect('{path}', timeout=0).execute('begin immediate')"
        assert "locked" in os.popen(f'python3 -c "{other}" 2>&1').read(), path
        second = connect(path)
        try:
            second.execute("begin immediate")
            assert False, f"{path} has two writers"
        except sqlite3.OperationalError as error:
            same(str(error), "database is locked")
        first[path].execute("commit")
        same(second.execute("select sum(n) from t").fetchall(), [(3,)])


@probe("Open files and folders")
def _():
    shared, deleted, relinked = written("shared", b"abcdef"), written("deleted", b"gone"), written("old", b"linked")
    os.lseek(shared, 2, 0)
    copy, appending = os.dup(shared), os.open("shared", os.O_WRONLY | os.O_APPEND)
    os.unlink("deleted"), os.link("old", "new"), os.unlink("old")
    os.mkdir("listed")
    for name in "abc":
        os.mkdir(f"listed/{name}")
    listing = os.scandir("listed")
    names = [next(listing).name]
    yield
    os.write(appending, b"g")
    same([os.read(shared, 2), os.read(copy, 9)], [b"cd", b"efg"])
    os.write(relinked, b"!")
    same([os.pread(deleted, 9, 0), open("new").read()], [b"gone", "linked!"])
    same([name for name in os.listdir() if name in ["deleted", "old"] or "remap" in name or "ghost" in name], [])
    same(sorted(names + [entry.name for entry in listing]), list("abc"))


@probe("`memfd` and its seals")
def _():
    fd, seals = os.memfd_create("sealed", os.MFD_ALLOW_SEALING), fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW
    os.write(fd, b"fixed")
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    yield
    same([os.pread(fd, 9, 0), fcntl.fcntl(fd, fcntl.F_GET_SEALS)], [b"fixed", seals])


@probe("Pipes and FIFOs")
def _():
    source, sink = os.pipe()
    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 1 << 18)
    os.write(sink, b"p" * 200_000), os.close(sink)
    os.mkfifo("fifo")
    fifo = os.open("fifo", os.O_RDWR)
    os.write(fifo, b"queued")
    yield
    same(fcntl.fcntl(source, fcntl.F_GETPIPE_SZ), 1 << 18)
    same([open(source, "rb").read() == b"p" * 200_000, os.read(fifo, 9)], [True, b"queued"])


@probe("Terminals")
def _():
    master, slave = os.openpty()
    termios.tcsetwinsize(master, (11, 77))
    os.write(master, b"line\nended\x04half")
    soon(lambda: struct.unpack("i", fcntl.ioctl(master, termios.FIONREAD, b"...."))[0] == 15)
    os.write(slave, b"|out\n")
    modes = termios.tcgetattr(slave)
    yield
    same([termios.tcgetwinsize(slave), termios.tcgetattr(slave)], [(11, 77), modes])
    same([os.read(slave, 99), os.read(slave, 99), readable(slave)], [b"line\n", b"ended", False])
    assert readable(master, 20)
    same(os.read(master, 99), b"line\r\nendedhalf|out\r\n")
    os.write(master, b"\n")
    same(os.read(slave, 99), b"half\n")


def watch(path, mask):
    fd = ok(libc.inotify_init())
    ok(libc.inotify_add_watch(fd, path.encode(), mask))
    return fd


def events(fd):
    data, found = os.read(fd, 65536) if readable(fd) else b"", []
    while data:
        _, mask, _, length = struct.unpack_from("iIII", data)
        found.append((mask, data[16 : 16 + length].rstrip(b"\0")))
        data = data[16 + length :]
    return found


@probe("inotify watches")
def _():
    ALL, CREATE, IGNORED, ONESHOT = 0xFFF, 0x100, 0x8000, -(1 << 31)
    os.mkdir("watched"), os.mkdir("/dev/shm/watched"), os.mkdir("busy"), os.mkdir("once")
    # A dump and a restore open, link and copy these.
    for folder in ["watched", "/dev/shm/watched"]:
        map_file(written(f"{folder}/mapped"))
    written("watched/old"), os.link("watched/old", "watched/new"), os.unlink("watched/old")
    every, memory, once = watch("watched", ALL), watch("/dev/shm/watched", ALL), watch("once", CREATE | ONESHOT)

    # This one has unread events nine tenths of the time.
    busy, made, seen, is_done = watch("busy", CREATE), [], [], threading.Event()
    def work():
        while not is_done.is_set():
            made.append(str(len(made)).encode())
            os.mkdir(b"busy/" + made[-1])
            time.sleep(0.045)
            seen.extend(name for _, name in events(busy))
            time.sleep(0.005)
    (worker := threading.Thread(target=work)).start()
    yield
    is_done.set(), worker.join()
    same(seen, made)
    same([events(every), events(memory), events(once)], [[], [], []])
    for name in ["watched/a", "watched/b", "/dev/shm/watched/c", "once/a", "once/b"]:
        os.symlink(".", name)
    same([events(every), events(memory)], [[(CREATE, b"a"), (CREATE, b"b")], [(CREATE, b"c")]])
    same(events(once), [(CREATE, b"a"), (IGNORED, b"")])


@probe("`eventfd`")
def _():
    plain, large, semaphore = os.eventfd(7), os.eventfd(0), os.eventfd(2, os.EFD_SEMAPHORE | os.EFD_NONBLOCK)
    os.eventfd_write(large, (1 << 40) + 5)
    yield
    same([os.eventfd_read(fd) for fd in [plain, large, semaphore, semaphore]], [7, (1 << 40) + 5, 1, 1])
    same(error_of(os.eventfd_read, semaphore), "EAGAIN")


@probe("`epoll`")
def _():
    poller, modes = select.epoll(), [0, select.EPOLLET, select.EPOLLONESHOT, select.EPOLLONESHOT]
    (level, _), (edge, _), (fired, _), (armed, _) = pipes = [os.pipe() for _ in modes]
    for (source, _), mode in zip(pipes, modes):
        poller.register(source, select.EPOLLIN | mode)
    ready = lambda: sorted(fd for fd, _ in poller.poll(0))
    os.write(pipes[2][1], b"x")
    seen, more = os.pipe()
    poller.register(seen, select.EPOLLIN | select.EPOLLET), os.write(more, b"x")
    same(ready(), [fired, seen])
    for _, sink in pipes:
        os.write(sink, b"x")
    yield
    same([ready(), ready()], [[level, edge, armed], [level]])
    os.write(more, b"x")
    same(ready(), [level, seen])


@probe("`epoll`")
@apart
def _():
    numbers = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGTERM]
    signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    level, edge, nested, quiet = (ok(libc.signalfd(-1, struct.pack("Q120x", 1 << number - 1), 0)) for number in numbers)
    outer, inner, event = select.epoll(), select.epoll(), os.eventfd(1)
    inner.register(nested, select.EPOLLIN)
    for target, flags in [(level, 0), (inner, 0), (quiet, 0), (edge, select.EPOLLET), (event, select.EPOLLET)]:
        outer.register(target, select.EPOLLIN | flags)
    same(len(outer.poll(0)), 1)
    for number in numbers[:3]:
        os.kill(os.getpid(), number)
    yield
    same({fd for fd, _ in outer.poll(0)}, {level, edge, inner.fileno()})


@probe("Services under runit")
@apart
def _():
    def supervise():
        os.chdir("/opt"), libc.prctl(15, b"runsv")
        yield

    folder = lambda: [(status := os.stat("/opt")).st_dev, status.st_ino]
    supervisor, known = Apart(supervise), (ctypes.c_uint64 * 2)(*folder())
    libc.prctl(15, b"runsvdir")
    yield
    same(list(known), folder())
    supervisor.check()
