"""Starts redis on a socket in this folder, and keeps it busy. Each line of input gets the rounds and the wrong ones."""

import socket
import subprocess
import sys
import threading
import time

counts = {"rounds": 0, "wrong": 0}
server = subprocess.Popen(
    ["redis-server", "--port", "0", "--unixsocket", "redis.socket", "--save", ""], stdout=subprocess.DEVNULL
)
client = socket.socket(socket.AF_UNIX)
while client.connect_ex("redis.socket") != 0 and server.poll() is None:
    time.sleep(0.01)
replies = client.makefile("rb")


def work():
    """Unlinking a large set hands it to one of the server's other threads."""
    members = " ".join(f"member{i}" for i in range(200))
    while True:
        client.sendall(f"INCR rounds\r\nSADD large {members}\r\nUNLINK large\r\n".encode())
        expected = [b":%d\r\n" % (counts["rounds"] + 1), b":200\r\n", b":1\r\n"]
        counts["wrong"] += [replies.readline() for _ in expected] != expected
        counts["rounds"] += 1
        time.sleep(0.001)


threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    print(counts["rounds"], counts["wrong"], flush=True)
server.terminate()
sys.exit(server.wait())
