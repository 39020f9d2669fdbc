"""Another service: it echoes datagrams, and leaves a mark if it ever gets the probes' lock."""
import fcntl, os, socket, time

echo = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
echo.bind(("", 7))
print("up", flush=True)
echo.sendto(*echo.recvfrom(99))
shared = os.open("/volume/shared.lock", os.O_RDWR)
while True:
    try:
        fcntl.lockf(shared, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 7)
        open("/volume/stolen", "w")
    except BlockingIOError:
        time.sleep(0.001)
