import socket
from urllib.request import urlopen

import pytest


def ask(line):
    with urlopen(f"http://localhost:3000/{line}") as answer:
        return answer.read().decode()


class Client:
    """Like a database's client, it expects its connection to last."""

    def __init__(self):
        self.socket = socket.create_connection(("web", 7000))

    def ask(self, line):
        self.socket.sendall(line.encode())
        return self.socket.recv(4096).decode().strip()


@pytest.fixture(scope="session", autouse=True)
def seeded():
    ask("add/session")
