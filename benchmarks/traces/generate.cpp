// Writes an OTF2 trace of a simulated MPI program, in which rank 0 has half as much work again as the others.
// Usage: generate FOLDER ring|halo RANKS EVENTS
//
// In `ring` each step computes, then makes four blocking sends and receives. In `halo` it computes, then exchanges with
// four neighbours through MPI_Irecv, MPI_Isend and MPI_Waitall. Every tenth step ends with MPI_Allreduce.

#include <otf2/otf2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

using Time = std::uint64_t;

enum Region : std::uint8_t { program, compute, send, recv, isend, irecv, waitall, allreduce };
constexpr std::array names{"main",      "compute",   "MPI_Send",    "MPI_Recv",
                           "MPI_Isend", "MPI_Irecv", "MPI_Waitall", "MPI_Allreduce"};
constexpr std::uint32_t neighbours = 4;
constexpr std::uint32_t open_at_once = 250;
constexpr Time call = 300;
constexpr Time latency = 1500;
constexpr std::uint64_t bytes = 1024;

void check(OTF2_ErrorCode code) {
  if (code != OTF2_SUCCESS) std::exit(1);
}

/// Simulates every rank, and writes those that have a writer.
class Job {
 public:
  explicit Job(std::vector<OTF2_EvtWriter*> writers)
      : writers_(std::move(writers)), size_(writers_.size()), now_(size_), sent_(neighbours, now_) {}

  Time run(bool is_ring, std::uint64_t steps) {
    each([&](std::uint32_t rank) { write(rank, OTF2_EvtWriter_Enter, program); });
    for (std::uint64_t step = 1; step <= steps; ++step) {
      each([&](std::uint32_t rank) {
        in(rank, compute, [&] { now_[rank] += (rank == 0 ? 150'000 : 100'000) + noise_() % 20'000; });
      });
      is_ring ? ring() : halo();
      if (step % 10 == 0) reduce();
    }
    each([&](std::uint32_t rank) { write(rank, OTF2_EvtWriter_Leave, program); });
    return std::ranges::max(now_);
  }

 private:
  template <class Body>
  void each(Body body) {
    for (std::uint32_t rank = 0; rank < size_; ++rank) body(rank);
  }
  template <class Function, class... Values>
  void write(std::uint32_t rank, Function function, Values... values) {
    if (writers_[rank] != nullptr) check(function(writers_[rank], nullptr, now_[rank], values...));
  }
  template <class Body>
  void in(std::uint32_t rank, Region region, Body body) {
    now_[rank] += 50;
    write(rank, OTF2_EvtWriter_Enter, region);
    body();
    now_[rank] += call;
    write(rank, OTF2_EvtWriter_Leave, region);
  }
  [[nodiscard]] std::uint32_t beside(std::uint32_t rank, std::uint32_t side) const {
    const std::uint32_t distance = (side < 2 ? 1 : 8) % size_;
    return (rank + (side % 2 == 0 ? distance : size_ - distance)) % size_;
  }
  void arrive(std::uint32_t rank, std::uint32_t side) {
    now_[rank] = std::max(now_[rank], sent_[side][beside(rank, side ^ 1U)] + latency);
  }

  void ring() {
    for (std::uint32_t side = 0; side < neighbours; ++side) {
      each([&](std::uint32_t rank) {
        in(rank, send, [&] { write(rank, OTF2_EvtWriter_MpiSend, beside(rank, side), 0, side, bytes); });
        sent_[side][rank] = now_[rank];
      });
      each([&](std::uint32_t rank) {
        in(rank, recv, [&] {
          arrive(rank, side);
          write(rank, OTF2_EvtWriter_MpiRecv, beside(rank, side ^ 1U), 0, side, bytes);
        });
      });
    }
  }

  void halo() {
    each([&](std::uint32_t rank) {
      for (std::uint32_t side = 0; side < neighbours; ++side)
        in(rank, irecv, [&] { write(rank, OTF2_EvtWriter_MpiIrecvRequest, requests_ + side); });
      for (std::uint32_t side = 0; side < neighbours; ++side) {
        in(rank, isend, [&] {
          write(rank, OTF2_EvtWriter_MpiIsend, beside(rank, side), 0, side, bytes, requests_ + neighbours + side);
        });
        sent_[side][rank] = now_[rank];
      }
    });
    each([&](std::uint32_t rank) {
      in(rank, waitall, [&] {
        for (std::uint32_t side = 0; side < neighbours; ++side) {
          arrive(rank, side);
          write(rank, OTF2_EvtWriter_MpiIrecv, beside(rank, side ^ 1U), 0, side, bytes, requests_ + side);
          write(rank, OTF2_EvtWriter_MpiIsendComplete, requests_ + neighbours + side);
        }
      });
    });
    requests_ += std::uint64_t{2} * neighbours;
  }

  void reduce() {
    const Time end = std::ranges::max(now_) + 4 * latency;
    each([&](std::uint32_t rank) {
      in(rank, allreduce, [&] {
        write(rank, OTF2_EvtWriter_MpiCollectiveBegin);
        now_[rank] = end;
        write(rank, OTF2_EvtWriter_MpiCollectiveEnd, OTF2_COLLECTIVE_OP_ALLREDUCE, 0, OTF2_UNDEFINED_UINT32, 8, 8);
      });
    });
  }

  std::vector<OTF2_EvtWriter*> writers_;
  std::uint32_t size_;
  std::vector<Time> now_;
  std::vector<std::vector<Time>> sent_;
  std::minstd_rand noise_;
  std::uint64_t requests_ = 1;
};

void define(OTF2_GlobalDefWriter* out, const std::vector<std::uint64_t>& counts, Time length) {
  constexpr std::uint32_t blank = names.size();
  const auto size = static_cast<std::uint32_t>(counts.size());
  check(OTF2_GlobalDefWriter_WriteClockProperties(out, 1'000'000'000, 0, length, OTF2_UNDEFINED_TIMESTAMP));
  for (std::uint32_t i = 0; i <= blank; ++i) check(OTF2_GlobalDefWriter_WriteString(out, i, i < blank ? names[i] : ""));
  for (std::uint32_t i = 0; i < blank; ++i) {
    check(OTF2_GlobalDefWriter_WriteRegion(out, i, i, i, blank, OTF2_REGION_ROLE_FUNCTION,
                                           i < send ? OTF2_PARADIGM_USER : OTF2_PARADIGM_MPI, OTF2_REGION_FLAG_NONE,
                                           blank, 0, 0));
  }
  check(OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, blank, blank, OTF2_UNDEFINED_SYSTEM_TREE_NODE));
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    check(OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, blank, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                                  OTF2_UNDEFINED_LOCATION_GROUP));
    check(OTF2_GlobalDefWriter_WriteLocation(out, rank, blank, OTF2_LOCATION_TYPE_CPU_THREAD, counts[rank], rank));
  }
  std::vector<std::uint64_t> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const OTF2_GroupRef group : {0, 1}) {
    check(OTF2_GlobalDefWriter_WriteGroup(out, group, blank,
                                          group == 0 ? OTF2_GROUP_TYPE_COMM_LOCATIONS : OTF2_GROUP_TYPE_COMM_GROUP,
                                          OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, size, ranks.data()));
  }
  check(OTF2_GlobalDefWriter_WriteComm(out, 0, blank, 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
}

}  // namespace

int main(int count, char** words) {
  const auto size = static_cast<std::uint32_t>(count == 5 ? std::strtoul(words[3], nullptr, 10) : 0);
  if (size == 0) {
    std::fputs("Usage: generate FOLDER ring|halo RANKS EVENTS\n", stderr);
    return 2;
  }
  const bool is_ring = std::string(words[2]) == "ring";
  const auto steps = std::llround(std::strtod(words[4], nullptr) / size / (is_ring ? 26.4 : 36.4));
  OTF2_Archive* archive = OTF2_Archive_Open(words[1], "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                                            OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  const OTF2_FlushCallbacks flushing{[](void* /*data*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/,
                                        void* /*caller*/, bool /*is_final*/) -> OTF2_FlushType { return OTF2_FLUSH; },
                                     nullptr};
  check(OTF2_Archive_SetFlushCallbacks(archive, &flushing, nullptr));
  check(OTF2_Archive_SetSerialCollectiveCallbacks(archive));
  check(OTF2_Archive_OpenEvtFiles(archive));
  std::vector<std::uint64_t> counts(size);
  Time length = 0;
  for (std::uint32_t first = 0; first < size; first += open_at_once) {
    const std::uint32_t last = std::min(first + open_at_once, size);
    std::vector<OTF2_EvtWriter*> writers(size);
    for (std::uint32_t rank = first; rank < last; ++rank) writers[rank] = OTF2_Archive_GetEvtWriter(archive, rank);
    length = Job(writers).run(is_ring, steps);
    for (std::uint32_t rank = first; rank < last; ++rank) {
      check(OTF2_EvtWriter_GetNumberOfEvents(writers[rank], &counts[rank]));
      check(OTF2_Archive_CloseEvtWriter(archive, writers[rank]));
    }
  }
  check(OTF2_Archive_CloseEvtFiles(archive));
  define(OTF2_Archive_GetGlobalDefWriter(archive), counts, length);
  check(OTF2_Archive_Close(archive));
}
