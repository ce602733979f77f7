"""Waits for an event that nobody sets. Ctrl-C breaks the wait off, and the interpreter then exits in good order."""

import os
import signal
import threading

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(90)
print(os.getpid(), flush=True)
threading.Event().wait()
