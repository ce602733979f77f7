"""Two threads that both need the interpreter."""

import threading


def count():
    return sum(number * number for number in range(3_000_000))


threads = [threading.Thread(target=count) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
