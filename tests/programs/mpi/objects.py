"""mpi4py loads MPI with RTLD_LOCAL, receives objects through matched probes, and finalizes after the script."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD
for step in range(5):
    if world.rank == 0:
        time.sleep(0.05)
        world.send({"step": step}, dest=1)
    else:
        print(world.recv())
