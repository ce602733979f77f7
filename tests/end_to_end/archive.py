"""Writes OTF2 archives record by record. Times are milliseconds."""

import _otf2 as otf2

UNDEFINED = 2**32 - 1
WORLD = 0
TEAM = 0


class Location:
    def __init__(self, archive, number):
        self.archive = archive
        self.writer = otf2.Archive_GetEvtWriter(archive.handle, number)

    def record(self, time, kind, *values):
        getattr(otf2, f"EvtWriter_{kind}")(self.writer, None, self.archive.ticks(time), *values)
        return self

    def enter(self, time, name):
        return self.record(time, "Enter", self.archive.region(name))

    def leave(self, time, name):
        return self.record(time, "Leave", self.archive.region(name))

    def call(self, begin, end, name, *records):
        """Each record is its kind and its values. Sends are at the beginning, and the rest at the end."""
        self.enter(begin, name)
        for kind, *values in records:
            self.record(begin if kind in ("MpiSend", "MpiIsend", "ThreadReleaseLock") else end, kind, *values)
        return self.leave(end, name)


class Archive:
    """Its communicator 0 has all locations, which are ranks or the threads of one process."""

    def __init__(self, folder, count, are_ranks=True, origin=0):
        self.path = folder / "traces.otf2"
        self.handle = otf2.Archive_Open(
            str(folder), "traces", otf2.FILEMODE_WRITE, 1 << 18, 1 << 18, otf2.SUBSTRATE_POSIX, otf2.COMPRESSION_NONE
        )
        self.flushing = otf2.FlushCallbacks(pre_flush=lambda *_: otf2.FLUSH, post_flush=None)
        otf2.Archive_SetFlushCallbacks(self.handle, self.flushing, None)
        otf2.Archive_SetSerialCollectiveCallbacks(self.handle)
        otf2.Archive_OpenEvtFiles(self.handle)
        self.are_ranks, self.origin = are_ranks, origin
        self.names = [""]
        self.locations = [Location(self, number) for number in range(count)]
        self.more = []

    def ticks(self, time):
        return self.origin + round(time * 1e6)

    def region(self, name):
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def definitions(self, stated_events):
        members = list(range(len(self.locations)))
        paradigm = otf2.PARADIGM_MPI if self.are_ranks else otf2.PARADIGM_OPENMP
        yield "ClockProperties", 10**9, 0, 0, 0
        for number, name in enumerate(self.names):
            yield "String", number, name
            kind = otf2.REGION_ROLE_FUNCTION, otf2.PARADIGM_USER, otf2.REGION_FLAG_NONE
            yield "Region", number, number, number, 0, *kind, 0, 0, 0
        for number in members:
            if self.are_ranks or number == 0:
                yield "LocationGroup", number, 0, otf2.LOCATION_GROUP_TYPE_PROCESS, UNDEFINED, UNDEFINED
            yield "Location", number, 0, otf2.LOCATION_TYPE_CPU_THREAD, stated_events, number if self.are_ranks else 0
        yield "Group", 0, 0, otf2.GROUP_TYPE_COMM_LOCATIONS, paradigm, otf2.GROUP_FLAG_NONE, members
        yield "Group", 1, 0, otf2.GROUP_TYPE_COMM_GROUP, paradigm, otf2.GROUP_FLAG_NONE, members
        yield "Comm", 0, 0, 1, UNDEFINED, otf2.COMM_FLAG_NONE
        yield from self.more

    def close(self, arrange=list, stated_events=1):
        for location in self.locations:
            otf2.Archive_CloseEvtWriter(self.handle, location.writer)
        otf2.Archive_CloseEvtFiles(self.handle)
        writer = otf2.Archive_GetGlobalDefWriter(self.handle)
        for kind, *values in arrange(list(self.definitions(stated_events))):
            getattr(otf2, f"GlobalDefWriter_Write{kind}")(writer, *values)
        otf2.Archive_Close(self.handle)
        return self.path
