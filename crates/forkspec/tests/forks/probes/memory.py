import mmap
from probe import *

READ, WRITE, RUN = mmap.PROT_READ, mmap.PROT_WRITE, mmap.PROT_EXEC
SHARED, PRIVATE, ANONYMOUS, FIXED = mmap.MAP_SHARED, mmap.MAP_PRIVATE, mmap.MAP_ANONYMOUS, 0x10


def filled(flags, fd=-1, at=None):
    place = libc.mmap(at, PAGE, READ | WRITE, flags, fd, 0)
    ctypes.memmove(place, b"before", 6)
    return place


def flags_at(place):
    smaps = open("/proc/self/smaps").read()
    return smaps[smaps.index(f"{place:x}-") :].split("VmFlags:")[1].split("\n")[0].split()


@probe("Mappings")
def _():
    deleted = written("unlinked")
    places = [filled(SHARED | ANONYMOUS), filled(SHARED, deleted), filled(PRIVATE, written("copied"))]
    os.unlink("unlinked"), os.close(deleted)

    def write():
        yield
        for place in places:
            ctypes.memmove(place, b"after!", 6)

    writer = Apart(write)
    yield
    same([ctypes.string_at(place, 6) for place in places], [b"before"] * 3)
    writer.check()
    same([ctypes.string_at(place, 6) for place in places], [b"after!", b"after!", b"before"])
    same(open("copied").read(6), "xxxxxx")


@probe("Shared executable memory")
def _():
    # Below the program, so that it is the first that can be run.
    code = bytes.fromhex("40058052c0035fd6" if IS_ARM else "b82a000000c3")
    place = libc.mmap(0x100000, PAGE, READ | WRITE, SHARED | ANONYMOUS | FIXED, -1, 0)
    ctypes.memmove(place, code, len(code))
    ok(libc.mprotect(ctypes.c_void_p(place), PAGE, READ | RUN))
    yield
    same([ctypes.CFUNCTYPE(ctypes.c_int)(place)(), "sh" in flags_at(place)], [42, True])


@probe("`madvise` and `mlock`")
def _():
    wiped, withheld, locked = (filled(PRIVATE | ANONYMOUS | FIXED, at=0x7000_0000 + n * 0x10_0000) for n in range(3))
    ok(libc.madvise(ctypes.c_void_p(wiped), PAGE, 18))
    ok(libc.madvise(ctypes.c_void_p(withheld), PAGE, mmap.MADV_DONTFORK))
    ok(libc.mlock(ctypes.c_void_p(locked), PAGE))
    yield
    same([ctypes.string_at(place, 6) for place in [wiped, withheld, locked]], [b"before"] * 3)
    same(in_child(lambda: any(ctypes.string_at(wiped, 6))), "False")
    same(in_child(lambda: f"{withheld:x}-" in open("/proc/self/maps").read()), "False")
    assert "lo" in flags_at(locked)


@probe("`madvise` and `mlock`")
@apart
def _():
    lazy = libc.mmap(None, PAGE, READ | WRITE, PRIVATE | ANONYMOUS, -1, 0)
    ok(libc.mlock2(ctypes.c_void_p(lazy), PAGE, 1)), ok(libc.mlockall(2))
    flags = flags_at(lazy)
    yield
    same(flags_at(lazy), flags)
    before = locked_bytes()
    libc.mmap(None, PAGE, READ | WRITE, PRIVATE | ANONYMOUS, -1, 0)
    assert locked_bytes() > before
