"""Waits in each way that the kernel offers, with a process for each. Notes the waits that end."""
import ctypes, os, select, signal, struct, sys, time

libc, SECONDS, ways = ctypes.CDLL(None, use_errno=True), int(sys.argv[1]), []
way = ways.append
LEFT = struct.pack("2l", SECONDS, 0)
REALTIME, MONOTONIC, BOOTTIME = time.CLOCK_REALTIME, time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME


def due(clock):
    return struct.pack("2l", *divmod(time.clock_gettime_ns(clock) + SECONDS * 10**9, 10**9))


def again(call):
    while call() < 0 and ctypes.get_errno() == 4:
        pass


def on_timerfd(clock, flags, value):
    timer = libc.timerfd_create(clock, 0)
    libc.timerfd_settime(timer, flags, LEFT + value, None)
    assert os.read(timer, 8) == struct.pack("l", 1)


def on_timer(clock, flags, value):
    timer = ctypes.c_void_p()
    libc.timer_create(clock, struct.pack("lii48x", 0, signal.SIGALRM, 0), ctypes.byref(timer))
    libc.timer_settime(timer, flags, bytes(16) + value, None)
    signal.sigwait([signal.SIGALRM])


def on_semaphore(deadline):
    libc.sem_init(semaphore := ctypes.create_string_buffer(32), 0, 0)
    again(lambda: libc.sem_timedwait(semaphore, deadline))


def on_poll():
    (poller := select.poll()).register(os.pipe()[0], select.POLLIN)
    poller.poll(SECONDS * 1000)


way(lambda: libc.sleep(SECONDS))
way(lambda: os.system(f"sleep {SECONDS}"))
way(lambda: libc.select(0, None, None, None, ctypes.create_string_buffer(LEFT)))
way(lambda: libc.ppoll(None, 0, LEFT, None))
way(on_poll)
way(lambda: select.poll().poll(SECONDS * 1000))
way(lambda: select.epoll().poll(SECONDS))
way(lambda: signal.sigtimedwait([signal.SIGUSR1], SECONDS))
way(lambda: (signal.alarm(SECONDS), signal.sigwait([signal.SIGALRM])))
way(lambda: on_semaphore(due(REALTIME)))
for clock in [REALTIME, MONOTONIC, BOOTTIME]:
    way(lambda clock=clock: libc.clock_nanosleep(clock, 1, due(clock), None))
    for on in [on_timerfd, on_timer]:
        way(lambda clock=clock, on=on: on(clock, 0, LEFT))
        way(lambda clock=clock, on=on: on(clock, 1, due(clock)))

assert len(ways) == 25
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
os.makedirs(folder := sys.argv[2])
for number, wait in enumerate(ways):
    if os.fork() == 0:
        wait()
        open(f"{folder}/{number}", "w").close()
        os._exit(0)
