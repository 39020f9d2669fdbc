import struct
from socket import *
from probe import *


def bound(address, kind=SOCK_STREAM, family=AF_UNIX):
    own = socket(family, kind)
    own.bind(address)
    own.settimeout(20)
    if kind != SOCK_DGRAM:
        own.listen()
    return own


def call(listener, address):
    client = socket(listener.family, listener.type)
    client.connect(address)
    return client, listener.accept()[0]


def answers(listener, address):
    client, server = call(listener, address)
    client.send(b"hello")
    same(server.recv(9), b"hello")


@probe("TCP connections")
def _():
    listener = bound(("127.0.0.1", 0), family=AF_INET)
    client, server = call(listener, listener.getsockname())
    client.send(b"question"), client.shutdown(SHUT_WR), server.send(b"an")
    yield
    server.send(b"swer"), server.shutdown(SHUT_WR)
    same([server.makefile().read(), client.makefile().read()], ["question", "answer"])
    answers(listener, listener.getsockname())


@probe("UDP datagrams")
def _():
    own = gethostbyname(gethostname())
    old, both = bound(("", 0), SOCK_DGRAM, AF_INET), bound(("::", 0), SOCK_DGRAM, AF_INET6)
    one, two, new = bound((own, 0), SOCK_DGRAM, AF_INET), bound(("127.0.0.2", 0), SOCK_DGRAM, AF_INET), bound(("::1", 0), SOCK_DGRAM, AF_INET6)
    sent = [(one, b"first"), (two, b""), (two, b"x" * 60_000), (one, b"last")]
    for sender, data in sent:
        sender.sendto(data, (own, old.getsockname()[1]))
    new.sendto(b"six", ("::1", both.getsockname()[1])), one.sendto(b"four", (own, both.getsockname()[1]))
    # An answer from another service.
    resolver = socket(AF_INET, SOCK_DGRAM)
    resolver.connect(("rival", 7)), resolver.send(b"echo")
    assert readable(resolver, 20)
    yield
    same([old.recvfrom(65536) for _ in sent], [(data, sender.getsockname()) for sender, data in sent])
    same(both.recvfrom(9), (b"six", new.getsockname()))
    same(both.recvfrom(9), (b"four", (f"::ffff:{own}", one.getsockname()[1], 0, 0)))
    same([resolver.recv(9, MSG_DONTWAIT), readable(old), readable(both), readable(resolver)], [b"echo", False, False, False])


@probe("UDP datagrams")
def _():
    refused = []
    for family, host in [(AF_INET, "rival"), (AF_INET6, "::1"), (AF_INET6, "::ffff:127.0.0.1")]:
        refused.append(own := socket(family, SOCK_DGRAM))
        own.connect((host, 1)), own.send(b"?")
        assert readable(own, 20)
    # This one has an answer too.
    gone, asker = bound(("127.0.0.1", 0), SOCK_DGRAM, AF_INET), bound(("127.0.0.1", 0), SOCK_DGRAM, AF_INET)
    asker.connect(gone.getsockname()), gone.sendto(b"bye", asker.getsockname()), gone.close(), asker.send(b"?")
    yield
    same([own.getsockopt(SOL_SOCKET, SO_ERROR) for own in [*refused, asker]], [errno.ECONNREFUSED] * 4)
    same(asker.recv(9), b"bye")


@probe("Sockets' options")
def _():
    listener, datagrams = bound(("::", 0), family=AF_INET6), bound(("", 0), SOCK_DGRAM, AF_INET)
    client, _ = call(listener, ("::1", listener.getsockname()[1]))
    options = [(listener, SOL_TCP, name, value) for name, value in [(TCP_DEFER_ACCEPT, 3), (TCP_FASTOPEN, 5), (TCP_MAXSEG, 900)]]
    options += [(client, SOL_TCP, name, value) for name, value in [(TCP_NODELAY, 1), (TCP_USER_TIMEOUT, 90_000), (TCP_NOTSENT_LOWAT, 4096), (TCP_KEEPIDLE, 99)]]
    options += [(client, IPPROTO_IPV6, IPV6_TCLASS, 32), (client, SOL_SOCKET, SO_KEEPALIVE, 1), (client, SOL_SOCKET, SO_RCVBUF, 50_000)]
    # IP_RECVERR, which glibc's resolver sets, and SO_TIMESTAMP.
    options += [(datagrams, SOL_IP, 11, 1), (datagrams, SOL_SOCKET, 29, 1), (datagrams, SOL_IP, IP_MULTICAST_TTL, 9), (datagrams, SOL_SOCKET, SO_BROADCAST, 1)]
    for own, level, name, value in options:
        own.setsockopt(level, name, value)
    values = lambda: [own.getsockopt(level, name) for own, level, name, _ in options]
    before = values()
    yield
    same(values(), before)


@probe("Multicast groups")
def _():
    member, loopback = bound(("", 0), SOCK_DGRAM, AF_INET), inet_aton("127.0.0.1")
    member.setsockopt(SOL_IP, IP_ADD_MEMBERSHIP, inet_aton("239.1.2.3") + loopback)
    member.setsockopt(SOL_IP, IP_MULTICAST_IF, loopback)
    yield
    member.sendto(b"all", ("239.1.2.3", member.getsockname()[1]))
    same(member.recv(9), b"all")


@probe("Unix sockets")
def _():
    pairs = [socketpair(AF_UNIX, kind) for kind in [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET]]
    for near, _ in pairs:
        near.send(b"one"), near.send(b"two")
    (near, far), passed = socketpair(), written("passed", b"inside")
    send_fds(near, [b"fd"], [passed]), os.close(passed), near.close()
    listeners = {name: bound(name) for name in ["\0abstract", "relative.sock", "/tmp/absolute.sock"]}
    unlinked = bound("/tmp/unlinked.sock")
    client, server = call(unlinked, "/tmp/unlinked.sock")
    os.unlink("/tmp/unlinked.sock")
    (waiting := socket(AF_UNIX)).connect("\0abstract")
    yield
    same([far.recv(9) for _, far in pairs], [b"onetwo", b"one", b"one"])
    same([os.pread(recv_fds(far, 9, 1)[1][0], 9, 0), far.recv(9)], [b"inside", b""])
    client.send(b"still"), waiting.send(b"at last")
    same([server.recv(9), os.path.exists("/tmp/unlinked.sock")], [b"still", False])
    same(listeners["\0abstract"].accept()[0].recv(9), b"at last")
    for name, listener in listeners.items():
        answers(listener, name)


@probe("Renamed and linked Unix sockets")
def _():
    os.mkdir("/tmp/staging"), os.makedirs("/var/far/away")
    renamed, linked, twice, staged = map(bound, ["/tmp/r.new", "/tmp/l.new", "/tmp/t.one", "/tmp/staging/s"])
    # It takes the place of one that still has a client.
    replaced = bound("/tmp/r")
    old_client, old_server = call(replaced, "/tmp/r")
    client, server = call(renamed, "/tmp/r.new")
    log = bound("/tmp/log.new", SOCK_DGRAM)
    os.rename("/tmp/log.new", "/tmp/log")
    (logger := socket(AF_UNIX, SOCK_DGRAM)).connect("/tmp/log")
    os.rename("/tmp/r.new", "/tmp/r"), os.chmod("/tmp/r", 0o640)
    os.link("/tmp/l.new", "/var/far/away/l"), os.unlink("/tmp/l.new")
    os.link("/tmp/t.one", "/tmp/t.two")
    os.rename("/tmp/staging/s", "/tmp/s"), os.rmdir("/tmp/staging")
    yield
    for listener, path in [(renamed, "/tmp/r"), (linked, "/var/far/away/l"), (twice, "/tmp/t.one"), (twice, "/tmp/t.two"), (staged, "/tmp/s")]:
        answers(listener, path)
    old_client.send(b"old"), client.send(b"new"), logger.send(b"one"), logger.sendto(b"two", "/tmp/log")
    same([own.recv(9) for own in [old_server, server, log, log]], [b"old", b"new", b"one", b"two"])
    same([renamed.getsockname(), os.stat("/tmp/r").st_mode & 0o777], ["/tmp/r.new", 0o640])
    same(list(filter(os.path.exists, ["/tmp/r.new", "/tmp/l.new", "/tmp/staging"])), [])


@probe("The owners of pipes and sockets")
@apart
def _():
    become(1234)
    ok(libc.prctl(4, 1, 0, 0, 0))  # Dumpable, so that it may open its own descriptors.
    (source, sink), listener = os.pipe(), bound("\0owned")
    sharing = create_server(("127.0.0.1", 0), reuse_port=True)
    yield
    open(f"/dev/fd/{sink}", "w").write("again"), open("/dev/stdout", "w")
    same(os.read(source, 9), b"again")
    create_server(sharing.getsockname(), reuse_port=True)
    client, _ = call(listener, "\0owned")
    same(struct.unpack("3i", client.getsockopt(SOL_SOCKET, SO_PEERCRED, 12)), (os.getpid(), 1234, 1234))


@probe("Netlink and raw sockets")
def _():
    routes, raw = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), socket(AF_INET, SOCK_RAW, 253)
    routes.bind((4321, 0x10)), routes.setsockopt(270, 11, 1), raw.settimeout(20)
    yield
    same([routes.getsockname(), routes.getsockopt(270, 11)], [(4321, 0x10), 1])
    raw.sendto(b"raw", ("127.0.0.1", 0))
    same(raw.recv(99)[20:], b"raw")


@probe("Unix connections between services")
def _():
    back = create_server("/volume/back", family=AF_UNIX)
    stream, packets, log = (socket(AF_UNIX, kind) for kind in [SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM])
    stream.connect("/volume/stream"), packets.connect("/volume/packets"), log.connect("/volume/log")
    left, _ = back.accept()
    stream.sendall(b"x" * 100_000), stream.shutdown(SHUT_WR), packets.send(b"y" * 70_000), log.send(b"before")
    soon(lambda: readable(stream) and readable(packets))
    packets.setblocking(False), stream.setsockopt(SOL_SOCKET, SO_SNDBUF, 50_000)
    (poller := select.epoll()).register(stream, select.EPOLLIN)
    yield
    same([poller.poll(0), stream.recv(99), poller.poll(0)], [[(stream.fileno(), select.EPOLLIN)], b"hello", []])
    same([packets.recv(99), packets.recv(99), error_of(os.read, packets.fileno(), 9)], [b"one", b"two", "EAGAIN"])
    same([left.recv(99), left.recv(99), stream.getsockopt(SOL_SOCKET, SO_SNDBUF)], [b"bye", b"", 100_000])
    log.send(b"after"), written("/volume/answer now")
    same([len(poller.poll(20)), stream.recv(99)], [1, b"100000 70000 before after"])
