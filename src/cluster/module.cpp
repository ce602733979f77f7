#include "cluster/module.hpp"

#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace culprit::cluster {
namespace {

constexpr std::size_t largest_message = 1U << 30U;

int own_rank = 0;
int ranks = 1;

/// MPI_Wait would spin, and there may be more ranks than cores.
void await(std::vector<MPI_Request>& requests) {
  constexpr int patient_after = 2000;
  std::vector<MPI_Status> statuses(requests.size());
  for (int looks = 0, is_done = 0;; looks = std::min(looks + 1, patient_after)) {
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &is_done, statuses.data());
    if (is_done != 0) return;
    looks < patient_after ? sched_yield() : usleep(200);
  }
}

void start(int* rank, int* size) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  *rank = own_rank;
  *size = ranks;
}

void swap_numbers(const std::int64_t* out, std::int64_t* in) {
  std::vector<MPI_Request> requests(1);
  MPI_Ialltoall(out, 1, MPI_INT64_T, in, 1, MPI_INT64_T, MPI_COMM_WORLD, requests.data());
  await(requests);
}

void swap_parcels(const std::string* out, std::string* in) {
  std::vector<MPI_Request> requests;
  const auto length = [](const std::string& parcel, std::size_t at) {
    return static_cast<int>(std::min(parcel.size() - at, largest_message));
  };
  for (int peer = 0; peer < ranks; ++peer) {
    for (std::size_t at = 0; peer != own_rank && at < in[peer].size(); at += largest_message)
      MPI_Irecv(in[peer].data() + at, length(in[peer], at), MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
    for (std::size_t at = 0; peer != own_rank && at < out[peer].size(); at += largest_message)
      MPI_Isend(out[peer].data() + at, length(out[peer], at), MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
  }
  await(requests);
}

}  // namespace

extern "C" const Module culprit_exchange_module{start, swap_numbers, swap_parcels, [] { MPI_Finalize(); }};

}  // namespace culprit::cluster
