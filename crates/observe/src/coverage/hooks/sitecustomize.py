"""Loaded before the service's own code, in every Python process.

Each line of the project is logged just before it first runs. So a process has always reported,
however it ends, and a forked worker needs nothing of its own. So is each file of code that is
opened, with whether that is to load it.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)
LOG = "/.forkspec/coverage/log"
# The runner changes its first byte at each take. The second is set if something was lost.
CLOCK = "/.forkspec/coverage/clock"
UNWRITTEN, UNTRACED = 1, 2
LIBRARIES = ("/site-packages/", "/dist-packages/", "/lib/python3", "/.forkspec/")
NOT_FILES = ("/proc/", "/sys/", "/dev/")
CODE = (".py", ".pyc", ".wsgi", "", ".js", ".mjs", ".cjs", ".map")
IS_FUNCTION = 0x2
CAN_AUDIT = hasattr(sys, "addaudithook")


def quote(text):
    plain = lambda c: " " <= c and c not in '"\\'
    return '"%s"' % "".join(c if plain(c) else "\\u%04x" % ord(c) for c in text)


class Log:
    def __init__(self):
        import mmap

        # The service may replace these with mocks, or with gevent's.
        self.calls = os.open, os.write, os.close
        with open(CLOCK, "r+b") as file:
            self.clock = mmap.mmap(file.fileno(), 2)

    def add(self, record):
        open_file, write, close = self.calls
        data = ("{%s}\n" % record).encode("utf-8", "replace")
        try:
            # It isn't kept open, since daemons close what they don't know.
            file = open_file(LOG, os.O_WRONLY | os.O_APPEND)
            try:
                if write(file, data) < len(data):
                    raise OSError
            finally:
                close(file)
        except OSError:
            self.clock[1] = UNWRITTEN

    def give_up(self, why):
        self.add('"type":"unknown","why":%s' % quote(why))


class Watcher:
    def __init__(self, log):
        self.log = log
        self.take = log.clock[0]
        self.files = {}
        self.told = set()
        with open(FOLDER + "/installed", "rb") as file:
            self.installed = set(os.fsdecode(file.read()).split("\0"))

    def file(self, code):
        """The start of a record about the code's file. None for a library's."""
        name = code.co_filename
        if name not in self.files:
            path = "" if name.startswith("<") else os.path.realpath(name)
            is_python = path and os.path.splitext(path)[1] in (".py", ".wsgi", "")
            is_own = path in self.installed or not any(part in path for part in LIBRARIES)
            self.files[name] = '"type":"lines","file":' + quote(path) if is_python and is_own else None
        return self.files[name]

    def is_new_take(self):
        if self.log.clock[0] == self.take:
            return False
        self.take = self.log.clock[0]
        self.told = set()
        return True

    def enter(self, file, code):
        key = file, code.co_firstlineno, code.co_name
        if key in self.told:
            return
        if code.co_name == "<module>":
            lines, functions = set(), []
            describe(code, lines, functions)
            listed = ",".join('[%s,%d,0]' % (quote(name), line) for name, line in functions)
            self.log.add('%s,"all":%s,"functions":[%s]' % (file, sorted(lines), listed))
            if not CAN_AUDIT:
                # Nothing tells whether it is also read, or when tracing ends.
                self.read(os.path.realpath(code.co_filename))
        elif is_function(code):
            self.log.add('%s,"functions":[[%s,%d,1]]' % (file, quote(code.co_name), code.co_firstlineno))
        self.told.add(key)

    def line(self, file, line):
        if (file, line) not in self.told:
            self.log.add('%s,"ran":%d' % (file, line or 0))
            self.told.add((file, line))

    def read(self, path):
        self.log.add('"type":"open","texts":[[%s,1]]' % quote(path))

    def open(self, given, flags, caller):
        """The runner sees every open, but can't tell those of the importer from the others."""
        if isinstance(given, int) or flags & os.O_WRONLY:
            return
        name = os.fsdecode(given)
        if any(part in name for part in LIBRARIES) and source_of(name) not in self.installed:
            return
        if name.startswith(NOT_FILES) or not os.path.isfile(name):
            return
        if os.path.splitext(name)[1] in CODE or os.path.islink(name):
            path = os.path.realpath(name)
            if is_importer(caller):
                self.log.add('"type":"open","loads":%s' % quote(path))
            else:
                self.read(path)


def source_of(path):
    folder, cached, name = path.partition("/__pycache__/")
    return "%s/%s.py" % (folder, name.partition(".")[0]) if cached else path


def is_importer(frame):
    if frame is None:
        # The interpreter itself opens the main script.
        return True
    file = frame.f_code.co_filename
    if file == "<frozen importlib._bootstrap_external>":
        return frame.f_back is not None and frame.f_back.f_code.co_name == "get_code"
    return file in ("<frozen zipimport>", "<frozen runpy>") or file.endswith("/runpy.py")


def is_function(code):
    return code.co_flags & IS_FUNCTION and not code.co_name.startswith("<")


def describe(code, lines, functions):
    if hasattr(code, "co_lines"):
        lines.update(line for _, _, line in code.co_lines() if line)
    else:
        import dis

        lines.update(line for _, line in dis.findlinestarts(code))
    if is_function(code):
        functions.append((code.co_name, code.co_firstlineno))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            describe(constant, lines, functions)


def monitor(watcher):
    monitoring = sys.monitoring
    events, disable = monitoring.events, monitoring.DISABLE
    # The lower numbers are meant for debuggers, coverage.py and profilers.
    tool = 4
    monitoring.use_tool_id(tool, "forkspec")

    def start(code, _offset):
        file = watcher.file(code)
        if file is None:
            return disable
        if watcher.is_new_take():
            monitoring.restart_events()
        if not monitoring.get_local_events(tool, code):
            monitoring.set_local_events(tool, code, events.LINE)
        watcher.enter(file, code)

    def line(code, number):
        watcher.line(watcher.file(code), number)
        return disable

    monitoring.register_callback(tool, events.PY_START, start)
    monitoring.register_callback(tool, events.LINE, line)
    monitoring.set_events(tool, events.PY_START)


def trace(watcher):
    """For Python before 3.12."""
    import _thread
    import threading

    files, clock = watcher.files, watcher.log.clock
    get_trace, set_trace, start_thread = sys.gettrace, sys.settrace, _thread.start_new_thread
    program = os.path.basename(os.readlink("/proc/self/exe"))
    if "python" not in program and "pypy" not in program:
        watcher.log.give_up("%s embeds Python, whose threads can be seen only from 3.12 on" % program)

    def call(frame, _event, _argument):
        code = frame.f_code
        file = files[code.co_filename] if code.co_filename in files else watcher.file(code)
        if file is None:
            return None
        watcher.is_new_take()
        watcher.enter(file, code)
        return line

    def line(frame, event, _argument):
        if event == "line":
            watcher.line(files[frame.f_code.co_filename], frame.f_lineno)
        return line

    def replace(other):
        if other is not call:
            watcher.log.give_up("a debugger or another coverage tool has taken over Python's tracing")
        if other is not get_trace():
            set_trace(other)

    # Python drops a tracer in which a RecursionError or a signal handler's exception is raised.
    # The stack may be full, so this calls no Python function.
    def audit(event, _arguments):
        if event == "sys.settrace" and get_trace() is call:
            clock[1] = UNTRACED

    def start_traced(function, *rest):
        def run(*arguments, **keywords):
            replace(call)
            return function(*arguments, **keywords)

        return start_thread(run, *rest)

    if CAN_AUDIT:
        sys.addaudithook(audit)
    _thread.start_new_thread = start_traced
    sys.settrace = replace
    threading.settrace(call)
    set_trace(call)


def watch_calls(watcher):
    def started(program, command, _folder, env):
        name = os.path.basename(os.fsdecode(program))
        if name.startswith("python") or name.endswith(".py"):
            path = (os.environ if env is None else env).get("PYTHONPATH", "")
            if FOLDER not in str(path) or any(flag in ("-E", "-I", "-S") for flag in command[1:3]):
                watcher.log.give_up("a Python process was started without the service's PYTHONPATH")

    def audit(event, arguments):
        if event == "open" and arguments[0] != LOG:
            try:
                watcher.open(arguments[0], arguments[2], sys._getframe().f_back)
            except Exception:
                # The service's own call must not fail for this.
                watcher.log.clock[1] = UNWRITTEN
        elif event == "subprocess.Popen":
            started(*arguments)

    if CAN_AUDIT:
        sys.addaudithook(audit)


def watch_handlers():
    """Python traces nothing while this hook's own code runs, which a signal can interrupt."""
    import _signal

    set_handler, get_handler = _signal.signal, _signal.getsignal

    class Traced:
        def __init__(self, handler):
            self.handler = handler

        def __call__(self, number, frame):
            return sys.call_tracing(self.run, (number, frame))

        def run(self, *arguments):
            if CAN_AUDIT:
                # Python 3.11 takes up tracing again only after an event.
                sys.audit("forkspec.signal")
            return self.handler(*arguments)

    plain = lambda handler: handler.handler if isinstance(handler, Traced) else handler
    is_python = lambda handler: callable(handler) and not isinstance(handler, type(len))
    _signal.getsignal = lambda number: plain(get_handler(number))
    _signal.signal = lambda number, handler: plain(
        set_handler(number, Traced(handler) if is_python(handler) else handler)
    )


def start():
    log = Log()
    try:
        watcher = Watcher(log)
        watch_calls(watcher)
        watch_handlers()
        (monitor if hasattr(sys, "monitoring") else trace)(watcher)
    except Exception as error:
        log.give_up("a Python process can't report: %s" % error)


def hand_over():
    """Loads the sitecustomize that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


try:
    start()
except Exception:
    # The runner sees a process that has not mapped the clock.
    pass
hand_over()
