import struct
from probe import *

CREATE, NOWAIT, UNDO = 0o1000, 0o4000, 0x1000
REMOVE, SET, STAT, GETVAL, SETVAL = 0, 1, 2, 12, 16


@probe("POSIX message queues")
def _():
    queue = ok(libc.mq_open(b"/jobs", os.O_CREAT | os.O_RDWR, 0o640, struct.pack("8l", 0, 5, 32, 0, 0, 0, 0, 0)))
    for text, priority in [(b"low", 1), (b"", 9), (b"high", 9)]:
        ok(libc.mq_send(queue, text, len(text), priority))
    os.fchown(queue, 12, 34), os.close(queue)
    yield
    queue = ok(libc.mq_open(b"/jobs", os.O_RDONLY | os.O_NONBLOCK))
    room, priority, meta = ctypes.create_string_buffer(64), ctypes.c_uint(), os.fstat(queue)
    ok(libc.mq_getattr(queue, room))
    same([struct.unpack_from("8x3l", room), meta.st_uid, meta.st_gid, meta.st_mode & 0o777], [(5, 32, 3), 12, 34, 0o640])
    for text, wanted in [(b"", 9), (b"high", 9), (b"low", 1)]:
        length = ok(libc.mq_receive(queue, room, 32, ctypes.byref(priority)))
        same((room.raw[:length], priority.value), (text, wanted))


@probe("POSIX semaphores and shared memory")
def _():
    libc.sem_open.restype = ctypes.c_void_p
    named = lambda: ctypes.c_void_p(libc.sem_open(b"/turns", os.O_CREAT, 0o600, 1))
    semaphore, memory = named(), libc.mmap(None, PAGE, 3, 1, written("/dev/shm/board"), 0)
    ctypes.memmove(memory, b"old", 3)
    yield
    in_child(lambda: libc.sem_post(named()))
    same([libc.sem_trywait(semaphore) for _ in range(3)], [0, 0, -1])
    ctypes.memmove(memory + 3, b"new", 3)
    same(open("/dev/shm/board").read(6), "oldnew")


@probe("System V queues and shared memory")
@apart
def _():
    queue, status = ok(libc.msgget(71, CREATE | 0o600)), ctypes.create_string_buffer(120)
    ok(libc.msgsnd(queue, struct.pack("l4s", 3, b"mail"), 4, 0))
    ok(libc.msgctl(queue, STAT, status))
    struct.pack_into("L", status, 88, 500)
    ok(libc.msgctl(queue, SET, status))
    kept, removed = (ok(libc.shmget(key, PAGE, CREATE | 0o600)) for key in [72, 73])
    places = [libc.shmat(segment, None, 0) for segment in [kept, removed]]
    for place in places:
        ctypes.memmove(place, b"mine", 4)
    ok(libc.shmctl(removed, REMOVE, None))
    yield
    ok(libc.msgctl(ok(libc.msgget(71, 0)), STAT, status))
    same(struct.unpack_from("L", status, 88), (500,))
    same([ok(libc.msgrcv(queue, status, 9, 0, NOWAIT)), struct.unpack_from("l4s", status)], [4, (3, b"mail")])
    same([ctypes.string_at(place, 4) for place in places + [libc.shmat(libc.shmget(72, 0, 0), None, 0)]], [b"mine"] * 3)
    ok(libc.shmdt(ctypes.c_void_p(places[1])))
    same(libc.shmctl(removed, STAT, status), -1)


@probe("System V semaphores")
def _():
    semaphores = ok(libc.semget(74, 3, CREATE | 0o600))
    values = lambda: [ok(libc.semctl(semaphores, number, GETVAL)) for number in range(3)]
    ok(libc.semctl(semaphores, 0, SETVAL, 1))

    def hold():
        ok(libc.semop(semaphores, struct.pack("Hhh" * 3, 0, -1, UNDO, 1, 20000, UNDO, 2, 4, 0), 3))
        yield

    holder, used = Apart(hold), ok(libc.semget(75, 1, CREATE | 0o600))
    ok(libc.semop(used, struct.pack("Hhh", 0, 1, 0), 1))
    yield
    same(values(), [0, 20000, 4])
    os.kill(holder.pid, 9), os.waitpid(holder.pid, 0)
    same(values(), [1, 0, 4])
    last_operations = [row.split()[8] for row in open("/proc/sysvipc/sem").readlines()[1:]]
    assert "0" not in last_operations, last_operations
