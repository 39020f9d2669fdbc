import signal, struct, subprocess, threading
from probe import *

CLOCKS = [time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME, time.CLOCK_REALTIME]
ticks = lambda fd: struct.unpack("Q", os.read(fd, 8))[0]


def timer(clock, **setting):
    fd = os.timerfd_create(clock)
    os.timerfd_settime(fd, **setting)
    return fd


@probe("`timerfd`")
def _():
    absolute, start = os.TFD_TIMER_ABSTIME, time.monotonic()
    unread = [timer(clock, initial=0.01, interval=0.01) for clock in CLOCKS]
    due = {clock: time.clock_gettime(clock) + 5000 for clock in CLOCKS}
    far = {clock: timer(clock, flags=absolute, initial=due[clock]) for clock in CLOCKS}
    expired, spent = (timer(time.CLOCK_MONOTONIC, flags=absolute, initial=start) for _ in range(2))
    stopped = timer(time.CLOCK_REALTIME, flags=absolute, initial=0, interval=1)
    ticks(spent)
    followed, counts = timer(time.CLOCK_MONOTONIC, initial=0.02, interval=0.02), []
    threading.Thread(target=lambda: [counts.append(ticks(followed)) for _ in iter(int, 1)], daemon=True).start()
    started = time.monotonic()
    yield
    for fd in unread:
        least, count, most = (time.monotonic() - started) * 100, ticks(fd), (time.monotonic() - start) * 100
        assert least * 0.98 - 2 <= count <= most * 1.02 + 2, (least, count, most)
        assert readable(fd, 20)
    for clock, fd in far.items():
        before, left, after = time.clock_gettime(clock), os.timerfd_gettime(fd)[0], time.clock_gettime(clock)
        assert before - 0.25 < due[clock] - left < after + 0.25, (clock, due[clock] - left - before)
    same([ticks(expired), readable(expired), readable(spent), readable(stopped)], [1, False, False, False])
    seen = len(counts)
    soon(lambda: len(counts) > seen + 2)


@probe("POSIX timers and `setitimer`")
@apart
def _():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    periodic, setting, alarms = ctypes.c_void_p(), ctypes.create_string_buffer(32), []
    ok(libc.timer_create(time.CLOCK_MONOTONIC, struct.pack("lii48x", 0, signal.SIGRTMIN, 0), ctypes.byref(periodic)))
    ok(libc.timer_settime(periodic, 0, struct.pack("4l", 0, 10**7, 0, 10**7), None))
    signal.setitimer(signal.ITIMER_VIRTUAL, 5000)
    # Each alarm sets the next, so one that is lost is the last.
    signal.signal(signal.SIGALRM, lambda *_: alarms.append(signal.setitimer(signal.ITIMER_REAL, 0.3)))
    signal.raise_signal(signal.SIGALRM)
    yield
    assert all(signal.sigtimedwait([signal.SIGRTMIN], 20) for _ in range(4))
    ok(libc.timer_gettime(periodic, setting))
    same([struct.unpack_from("2l", setting), round(signal.getitimer(signal.ITIMER_VIRTUAL)[0], -2)], [(0, 10**7), 5000])
    seen = len(alarms)
    soon(lambda: len(alarms) > seen)
    # The other service's timers fire during each dump.
    assert not os.path.exists("/volume/lost timer")


@probe("POSIX timers and `setitimer`")
@apart
def _():
    due, start = int(time.time()) + 5000, time.monotonic()
    absolute = posix_timer(time.CLOCK_REALTIME, signal.SIGRTMIN, (0, 0, due, 0), is_absolute=True)
    relative = posix_timer(time.CLOCK_REALTIME, signal.SIGRTMIN + 1, (0, 0, 6000, 0))
    yield
    assert time.time() + time_left(absolute) < due + 0.001 and time_left(absolute) + time.time() > due - 0.001
    assert time_left(relative) + time.monotonic() > start + 6000 - 0.25


@probe("Waits in `poll`")
def _():
    written("followed", b"one\n")
    # With a process to outlive, it waits for a second at a time.
    tails = [subprocess.Popen(["tail", "-F", "followed", *more], stdout=subprocess.PIPE, bufsize=0) for more in [[], ["--pid=1"]] * 2]
    same([tail.stdout.readline() for tail in tails], [b"one\n"] * 4)
    # These have been interrupted before.
    for tail in tails[2:]:
        soon(lambda: open(f"/proc/{tail.pid}/stat").read().split()[2] == "S")
        tail.send_signal(signal.SIGSTOP), os.waitpid(tail.pid, os.WUNTRACED), tail.send_signal(signal.SIGCONT)
    yield
    open("followed", "a").write("two\n")
    same([tail.stdout.readline() for tail in tails], [b"two\n"] * 4)


@probe("Sleeps")
def _():
    sleepers = [threading.Thread(target=sleep, args=[2000], daemon=True) for sleep in [libc.sleep, lambda seconds: libc.usleep(seconds * 10**6)]]
    for sleeper in sleepers:
        sleeper.start()
    yield
    same([sleeper.is_alive() for sleeper in sleepers], [True, True])
