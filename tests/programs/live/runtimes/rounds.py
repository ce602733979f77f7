"""Threads repeat one computation and queue their results. Each line of input gets the rounds and the wrong ones."""

import json
import queue
import sys
import threading
import time

results = queue.Queue(2)
counts = {"rounds": 0, "wrong": 0}


def one_round():
    return json.dumps(sorted(str(i * 7919 % 2003) for i in range(2000)))


def produce():
    while True:
        results.put(one_round())
        time.sleep(0.002)


def check(expected):
    while True:
        counts["wrong"] += results.get() != expected
        counts["rounds"] += 1


for work, arguments in ((produce, ()), (produce, ()), (check, (one_round(),))):
    threading.Thread(target=work, args=arguments, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    print(counts["rounds"], counts["wrong"], flush=True)
