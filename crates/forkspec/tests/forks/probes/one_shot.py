"""Waits for the first opening of a file that a dump has to open."""
from probe import *

libc.mmap(None, PAGE, 1, 1, written("/tmp/mapped"), 0)
ok(libc.inotify_add_watch(ok(libc.inotify_init()), b"/tmp/mapped", 0x20 | -(1 << 31)))
print("up", flush=True)
time.sleep(600)
