"""Simulates a training job on GPUs, and writes the traces that PyTorch's profiler would. Times are in microseconds."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator

Event = dict[str, Any]
HOST = 4000
COMPUTE_STREAM, NCCL_STREAM = 7, 20
LAUNCH = 5.0
LATENCY = 1.0
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


@dataclass
class Rank:
    emit: Callable[[Event], None]
    now: float = 1000.0
    thread: int = HOST
    calls: int = 0
    free: dict[int, float] = field(default_factory=lambda: {COMPUTE_STREAM: 0.0, NCCL_STREAM: 0.0})

    def slice(self, category: str, name: str, begin: float, end: float, stream: int = 0, **arguments: Any) -> None:
        place = {"pid": 0, "tid": stream} if stream else {"pid": HOST, "tid": self.thread}
        self.emit(
            {"ph": "X", "cat": category, "name": name, **place, "ts": begin, "dur": end - begin, "args": arguments}
        )

    @contextmanager
    def inside(self, name: str, category: str = "cpu_op") -> Iterator[None]:
        begin = self.now
        self.now += 1
        yield
        self.now += 1
        self.slice(category, name, begin, self.now)

    def work(self, name: str, time: float) -> None:
        with self.inside(name, "user_annotation"):
            self.now += time

    def call(self, name: str, until: float = 0.0) -> None:
        self.calls += 1
        begin, self.now = self.now, max(self.now, until) + LAUNCH
        self.slice("cuda_runtime", name, begin, self.now, correlation=self.calls)

    def run(self, name: str, end: Callable[[float], float], stream: int, category: str = "kernel", **more: Any) -> None:
        """The operation of the last call. `end` gives its end from its beginning."""
        begin = max(self.free[stream], self.now) + LATENCY
        self.free[stream] = end(begin)
        self.slice(category, name, begin, self.free[stream], stream, correlation=self.calls, **more)

    def kernel(self, name: str, time: float, stream: int = COMPUTE_STREAM, operator: str = "aten::mm") -> None:
        with self.inside(operator):
            self.call("cudaLaunchKernel")
            self.run(name, lambda begin: begin + time, stream)

    def item(self) -> None:
        with self.inside("aten::item"), self.inside("aten::_local_scalar_dense"):
            self.call("cudaStreamSynchronize", self.free[COMPUTE_STREAM])

    def wait_event(self, stream: int, other: int, is_traced: bool = False) -> None:
        self.call("cudaEventRecord")
        self.call("cudaStreamWaitEvent")
        self.free[stream] = max(self.free[stream], self.free[other])
        if is_traced:
            event = {"wait_on_stream": other, "wait_on_cuda_event_record_corr_id": self.calls - 1}
            self.slice("cuda_sync", "Stream Wait Event", self.now, self.now, stream, correlation=self.calls, **event)


def all_reduce(ranks: list[Rank], time: float) -> None:
    for rank in ranks:
        with rank.inside("nccl:all_reduce", "user_annotation"):
            rank.wait_event(NCCL_STREAM, COMPUTE_STREAM)
            rank.call("cudaLaunchKernel")
    end = max(max(rank.free[NCCL_STREAM], rank.now) for rank in ranks) + LATENCY + time
    for rank in ranks:
        rank.run(ALL_REDUCE, lambda _: end, NCCL_STREAM)
        rank.wait_event(COMPUTE_STREAM, NCCL_STREAM)


@dataclass
class Job:
    """Each step loads and prepares on the host, runs its kernels, and reduces their results."""

    ranks: int = 1
    steps: int = 10
    kernels: int = 8
    kernel: Callable[[int, int], float] = lambda _rank, _step: 2500.0
    preparing: float = 6000.0
    loading: Callable[[int], float] = lambda _rank: 0.0
    reducing: float = 500.0
    synchronises: bool = False

    def simulate(self, ranks: list[Rank]) -> float:
        """Returns how long it takes."""
        start = ranks[0].now
        for step in range(self.steps):
            begins = [rank.now for rank in ranks]
            for number, rank in enumerate(ranks):
                rank.now += 1
                if self.loading(number):
                    rank.work("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", self.loading(number))
                rank.work("prepare", self.preparing if step else 0)
                for _ in range(self.kernels):
                    rank.kernel("gemm", self.kernel(number, step))
            if self.ranks > 1:
                all_reduce(ranks, self.reducing)
            for rank, begin in zip(ranks, begins):
                rank.kernel("update", 10, operator="aten::add_")
                if self.synchronises:
                    rank.item()
                if step == self.steps - 1:
                    rank.call("cudaDeviceSynchronize", max(rank.free.values()))
                rank.slice("user_annotation", f"ProfilerStep#{step + 1}", begin, rank.now)
        return max(rank.now for rank in ranks) - start

    def seconds(self) -> float:
        return self.simulate([Rank(lambda _: None) for _ in range(self.ranks)]) / 1e6

    def events(self) -> list[list[Event]]:
        events: list[list[Event]] = [[] for _ in range(self.ranks)]
        self.simulate([Rank(own.append) for own in events])
        return events

    def write(self, folder: Path, clock: Callable[[int, float], float] = lambda _rank, time: time) -> Path:
        """`clock` gives what a rank's clock shows at a true time."""
        folder.mkdir(parents=True)
        files = [(folder / f"rank-{number}.json").open("w") for number in range(self.ranks)]

        def writer(number: int) -> Callable[[Event], None]:
            def emit(event: Event) -> None:
                begin, end = clock(number, event["ts"]), clock(number, event["ts"] + event["dur"])
                files[number].write(",\n" + json.dumps({**event, "ts": round(begin, 3), "dur": round(end - begin, 3)}))

            return emit

        for number, file in enumerate(files):
            name = json.dumps({"ph": "M", "name": "process_name", "pid": HOST, "args": {"name": "python"}})
            file.write(f'{{"schemaVersion": 1, "distributedInfo": {{"rank": {number}}}, "traceEvents": [{name}')
        self.simulate([Rank(writer(number)) for number in range(self.ranks)])
        for file in files:
            file.write("]}\n")
            file.close()
        return folder
