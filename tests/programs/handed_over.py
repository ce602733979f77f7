"""A stand-in for a batch system on one host, modelled on Slurm 22.05.

    handed_over.py serve SOCKET                  is the daemon
    handed_over.py run SOCKET TASKS PROGRAM...   is the client

As with srun, the client sends its environment and folder, and waits in several threads beside a forked copy of itself.
The daemon starts each task with that environment and its number, so no task descends from the client.
"""

import json
import os
import socket
import subprocess
import sys
import threading


def serve(path):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            request = json.loads(connection.makefile().readline())
            count = request["tasks"]
            tasks = [
                subprocess.Popen(
                    request["command"],
                    cwd=request["folder"],
                    env=request["environment"] | {"SLURM_PROCID": str(number), "SLURM_STEP_NUM_TASKS": str(count)},
                    stdin=subprocess.PIPE,
                )
                for number in range(count)
            ]
            connection.sendall(b"%d\n" % max(task.wait() for task in tasks))


def run(path, tasks, *command):
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(writing)
        os.read(reading, 1)
        os._exit(0)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    request = {"tasks": int(tasks), "command": command, "folder": os.getcwd(), "environment": dict(os.environ)}
    connection.sendall(json.dumps(request).encode() + b"\n")
    replies = []
    listener = threading.Thread(target=lambda: replies.append(connection.makefile().readline()))
    listener.start()
    listener.join()
    os.close(writing)
    os.wait()
    sys.exit(int(replies[0]))


{"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
