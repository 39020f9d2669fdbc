import fcntl, resource, signal, socket, struct, threading
from probe import *


def prctl_value(option):
    value = ctypes.c_int()
    ok(libc.prctl(option, ctypes.byref(value), 0, 0, 0))
    return value.value


@probe("Signals")
@apart
def _():
    blocked, caught = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGRTMIN + 1}, []
    signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
    signal.signal(signal.SIGHUP, lambda *_: caught.append(1))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.kill(os.getpid(), signal.SIGUSR1), signal.raise_signal(signal.SIGUSR2)
    for value in [5, 6]:
        ok(libc.sigqueue(os.getpid(), signal.SIGRTMIN + 1, ctypes.c_long(value)))
    reader = ok(libc.signalfd(-1, struct.pack("Q120x", 1 << signal.SIGRTMIN), 0))
    stack, found = ctypes.create_string_buffer(1 << 16), ctypes.create_string_buffer(24)
    ok(libc.sigaltstack(struct.pack("PiN", ctypes.addressof(stack), 0, len(stack)), None))
    yield
    same([signal.sigpending(), signal.pthread_sigmask(signal.SIG_BLOCK, [])], [blocked, blocked])
    same([struct.unpack_from("i", os.read(reader, 128), 44) for _ in range(2)], [(5,), (6,)])
    signal.raise_signal(signal.SIGTERM), signal.raise_signal(signal.SIGHUP)
    ok(libc.sigaltstack(None, found))
    same([caught, struct.unpack("PiN", found)], [[1], (ctypes.addressof(stack), 0, len(stack))])


@probe("Children, sessions and `pidfd`")
@apart
def _():
    os.setsid()
    ok(libc.prctl(36, 1, 0, 0, 0))  # A subreaper.
    ok(libc.prctl(1, signal.SIGUSR1, 0, 0, 0))  # A signal at its parent's death.
    zombie = os.fork() or os._exit(7)
    stopped = os.fork() or (os.setpgid(0, 0), signal.raise_signal(signal.SIGSTOP), os._exit(8))
    os.waitid(os.P_PID, zombie, os.WEXITED | os.WNOWAIT), os.waitpid(stopped, os.WUNTRACED)
    handle = os.pidfd_open(stopped)
    yield
    same([prctl_value(37), prctl_value(2), os.getsid(0), os.getpgid(stopped)], [1, signal.SIGUSR1, os.getpid(), stopped])
    same([os.waitid(os.P_PID, zombie, os.WEXITED).si_status, readable(handle)], [7, False])
    signal.pidfd_send_signal(handle, signal.SIGCONT)
    same(os.waitid(os.P_PIDFD, handle, os.WEXITED).si_status, 8)


@probe("The next process id")
def _():
    last = max(int(in_child(os.getpid)) for _ in range(20))
    yield
    assert int(in_child(os.getpid)) > last


@probe("Users, limits and filters")
@apart
def _():
    os.umask(0o27), os.nice(3), os.chdir("/usr")
    resource.setrlimit(resource.RLIMIT_NOFILE, (321, 654))
    open("/proc/self/oom_score_adj", "w").write("77")
    os.setgroups([5, 6]), os.setresgid(7, 8, 9), os.setresuid(10, 11, 12)
    ok(libc.prctl(38, 1, 0, 0, 0))  # No new privileges.
    # A filter that answers EDOM to `getpriority` for a user.
    steps = [(0x20, 0, 0, 0), (0x15, 0, 3, 141 if IS_ARM else 140), (0x20, 0, 0, 16), (0x15, 0, 1, os.PRIO_USER)]
    steps += [(6, 0, 0, 0x50000 | errno.EDOM), (6, 0, 0, 0x7FFF0000)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    ok(libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0))
    niceness = os.nice(0)
    yield
    same([os.umask(0), os.nice(0), os.getcwd(), resource.getrlimit(resource.RLIMIT_NOFILE)], [0o27, niceness, "/usr", (321, 654)])
    same([os.getgroups(), os.getresgid(), os.getresuid()], [[5, 6], (7, 8, 9), (10, 11, 12)])
    same([open("/proc/self/oom_score_adj").read(), libc.prctl(39, 0, 0, 0, 0)], ["77\n", 1])
    same(error_of(os.getpriority, os.PRIO_USER, 0), "EDOM")


@probe("A thread's processors and priorities")
def _():
    set_priority, get_priority = (30, 31) if IS_ARM else (251, 252)
    processor, is_set, is_asked, found = {max(os.sched_getaffinity(0))}, threading.Event(), threading.Event(), []

    def run():
        os.sched_setaffinity(0, processor)
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        ok(libc.syscall(set_priority, 1, 0, 2 << 13 | 6))
        ok(libc.prctl(29, 123_456, 0, 0, 0))  # How late its timers may be.
        is_set.set(), is_asked.wait()
        found.extend([os.sched_getaffinity(0), os.sched_getscheduler(0), libc.syscall(get_priority, 1, 0), libc.prctl(30, 0, 0, 0, 0)])

    (thread := threading.Thread(target=run)).start()
    is_set.wait()
    yield
    is_asked.set(), thread.join()
    same(found, [processor, os.SCHED_BATCH, 2 << 13 | 6, 123_456])


@probe("The hostname and `sysctl` settings")
def _():
    names = ["kernel/hostname", "kernel/sem", "kernel/shmmax", "fs/mqueue/msg_max", "net/ipv4/tcp_fin_timeout", "net/ipv4/ip_unprivileged_port_start"]
    settings = lambda: [open(f"/proc/sys/{name}").read() for name in names]
    before = settings()
    yield
    same([settings(), error_of(open, "/proc/sys/net/ipv4/tcp_fin_timeout", "w")], [before, "EROFS"])


@probe("Features that no snapshot can hold")
def _():
    yield
    # io_uring, Landlock, secret memory and seals; then fanotify, keys, bpf, perf and userfaultfd.
    calls = [425, 444, 447, 462] + ([262, 289, 217, 280, 241, 282] if IS_ARM else [300, 330, 248, 321, 298, 323])
    same({error_of(lambda: ok(libc.syscall(call, 0, 0, 0, 0, 0))) for call in calls}, {"ENOSYS"})
    same(error_of(fcntl.fcntl, os.open("/tmp", os.O_RDONLY), fcntl.F_NOTIFY, fcntl.DN_CREATE), "EINVAL")
    same({error_of(lambda: ok(libc.prctl(option, 0, 0, 0, 0))) for option in [59, 65]}, {"EINVAL"})
    assert error_of(socket.socket, socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_MPTCP)


@probe("Users, limits and filters")
@apart
def _():
    ok(libc.personality(0x40000))  # As under `setarch -R`.
    asked, seen = threading.Event(), []
    (thread := threading.Thread(target=lambda: asked.wait() and seen.append(libc.personality(-1)))).start()
    yield
    asked.set(), thread.join()
    same([libc.personality(-1), *seen], [0x40000] * 2)
