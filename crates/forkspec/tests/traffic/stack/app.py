"""Opens its connections as it starts, so every test inherits them."""

import contextlib
import secrets
import socket
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pymysql
import redis

pg = psycopg.connect(host="pg", user="postgres", password="postgres", autocommit=True)
my = pymysql.connect(host="my", user="root", password="a-root-word", database="test")
cache = redis.Redis("cache")
pg.execute("create table if not exists users (id int primary key, api_token text)")


def count(limit):
    return pg.execute("select generate_series(1, %s::int)", [limit], prepare=True).fetchall()


def each():
    count(3)
    my.cursor().execute("select 1 union select %s", [2])
    cache.incr("visits")


def swallow():
    for table in ["a", "b", "c"]:
        with contextlib.suppress(psycopg.Error):
            pg.execute(f"drop table {table}")
    with contextlib.suppress(psycopg.Error):
        pg.execute("insert into users (id, nickname) values (%s, %s)", [1, "<b>ada</b>"])


def tokens():
    tokens = [secrets.token_hex(8) + "1a" for _ in range(3)]
    pg.execute("insert into users (id, api_token) values (%s, %s)", [1, tokens[0]])
    my.cursor().execute("create temporary table t (a int, password text)")
    my.cursor().execute("insert into t (a, password) values (1, %s)", [tokens[1]])
    cache.setex("reset_token:ada", 60, tokens[2])
    return " ".join(token[::-1] for token in tokens)


def later():
    threading.Thread(target=lambda: (time.sleep(0.03), count(1))).start()


def noise():
    for first in [b"\x16\x03\x01 is how TLS begins", b"GET /a b c\r\n\r\n"]:
        with socket.create_connection(("localhost", 3000)) as other:
            other.sendall(first + b"\r\n")
            other.recv(1)


ROUTES = {
    "/each": each,
    "/swallow": swallow,
    "/tokens": tokens,
    "/later": later,
    "/noise": noise,
    "/loop": lambda: str([count(n) for n in range(7)]),
    "/outer": lambda: urllib.request.urlopen("http://api.test/each").close(),
    "/huge": lambda: "x" * 300_000_000,
    "/": lambda: "<link rel=icon href=data:,><button onclick=fetch(`/each`)>Go</button>",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = (ROUTES.get(self.path, str)() or "").encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


count(1)
cache.ping()
ThreadingHTTPServer(("", 3000), Handler).serve_forever()
