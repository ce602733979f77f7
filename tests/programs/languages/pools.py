"""Python with one fault, which the first argument names. With `fixed` after it, that is mended."""

import concurrent.futures
import multiprocessing
import sys
import threading
import time

WAY, FIXED = sys.argv[1], "fixed" in sys.argv


def größe(seconds):
    """Its name is no ASCII, and it computes for that long on any machine and version."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        # fmt: off
        for _ in range(5000): pass  # the work  # noqa: E701
        # fmt: on


def under_lock(lock):
    for _ in range(30):
        with lock:
            time.sleep(0.01)  # the hold


def main():
    if WAY == "interpreter":
        kind = concurrent.futures.ProcessPoolExecutor if FIXED else concurrent.futures.ThreadPoolExecutor
        with kind(2) as pool:
            list(pool.map(größe, [0.05] * (40 if "long" in sys.argv or FIXED else 16)))
    if WAY == "chunks":
        with multiprocessing.Pool(2) as pool:
            pool.map(größe, [0.14] * 8 + [0.015] * 8, chunksize=1 if FIXED else 8)
    if WAY == "pickles":
        with multiprocessing.Pool(2) as pool:
            pool.map(len, [list(range(300_000))] * 40, chunksize=1)  # the pickles
    if WAY == "crumbs":
        with multiprocessing.Pool(2) as pool:
            pool.map(abs, range(20_000), chunksize=1)  # the crumbs
    if WAY == "futures":
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            list(pool.map(abs, range(8000)))  # the futures
    if WAY == "awaited":
        with multiprocessing.Pool(2) as pool:
            for _ in range(40):
                pool.apply_async(größe, [0.025]).get()  # the awaited
    if WAY == "queued":
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            for task in [pool.submit(größe, 0.025) for _ in range(40)]:
                task.result()
    if WAY == "lock":
        lock = threading.Lock()
        threads = [threading.Thread(target=under_lock, args=[lock]) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


if __name__ == "__main__":
    main()
