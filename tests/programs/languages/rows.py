"""Rank 0 has most of the products, which numpy works out."""

import time

import numpy
from mpi4py import MPI


def multiply(seconds):
    matrix = numpy.ones((300, 300))
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        matrix @ matrix  # the work


multiply(1.5 if MPI.COMM_WORLD.rank == 0 else 0.2)
MPI.COMM_WORLD.barrier()
