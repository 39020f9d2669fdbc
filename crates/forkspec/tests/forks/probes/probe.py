"""A probe makes some state in the kernel, yields, and then checks it once, in whichever fork asks.

Its name is that of a row in docs/forks.md.
"""
import ctypes, errno, json, os, select, struct, time, traceback

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = libc.shmat.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
PAGE = os.sysconf("SC_PAGESIZE")
IS_ARM = os.uname().machine == "aarch64"
registered = []


def probe(row):
    return lambda steps: registered.append((row, steps))


def ok(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def same(found, wanted):
    assert found == wanted, f"{found!r} is not {wanted!r}"


def error_of(step, *arguments):
    try:
        step(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def readable(fd, seconds=0):
    return bool(select.select([fd], [], [], seconds)[0])


def soon(test):
    end = time.monotonic() + 20
    while not test():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)


def written(path, content=b"x" * PAGE):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.write(fd, content)
    return fd


def posix_timer(clock, number, setting, is_absolute=False):
    timer = ctypes.c_void_p()
    ok(libc.timer_create(clock, struct.pack("lii48x", 0, number, 0), ctypes.byref(timer)))
    ok(libc.timer_settime(timer, is_absolute, struct.pack("4l", *setting), None))
    return timer


def time_left(timer):
    ok(libc.timer_gettime(timer, setting := ctypes.create_string_buffer(32)))
    _, _, seconds, nanoseconds = struct.unpack("4l", setting)
    return seconds + nanoseconds / 1e9


def locked_bytes():
    return int(open("/proc/self/status").read().split("VmLck:")[1].split()[0]) << 10


def in_child(step):
    """What `step` gives in another process, as text."""
    source, sink = os.pipe()
    if not (pid := os.fork()):
        try:
            os.write(sink, str(step()).encode())
        finally:
            os._exit(0)
    os.close(sink)
    os.waitpid(pid, 0)
    with open(source) as answer:
        return answer.read()


class Apart:
    """Runs a probe's two halves in a process of its own."""

    def __init__(self, steps):
        (asked, self.ask), (answers, answer) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if not self.pid:
            running = steps()
            for _ in range(2):
                try:
                    outcome = [False, next(running, None)]
                except BaseException:
                    outcome = [True, traceback.format_exc()]
                os.write(answer, json.dumps(outcome).encode() + b"\n")
                os.read(asked, 1)
            os._exit(0)
        os.close(answer)
        self.answers = open(answers)
        self.hear()

    def hear(self):
        has_failed, outcome = json.loads(self.answers.readline())
        assert not has_failed, outcome
        return outcome

    def check(self):
        os.write(self.ask, b"?")
        return self.hear()


def apart(steps):
    def relay():
        process = Apart(steps)
        yield
        process.check()

    return relay


def become(user):
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
