#pragma once

#include "formats/clock_fit.hpp"
#include "formats/recording/mpi/traffic.hpp"

namespace culprit::formats::mpi {

using HostOf = std::function<std::size_t(std::uint32_t process)>;

/// What the messages and collectives between hosts say about their clocks.
std::vector<Precedence> find_precedences(const Traffic& traffic, const std::vector<wire::MessageRow>& rows,
                                         const HostOf& host_of);

/// For each host, the offset at which its ranks leave MPI_Init together with those of host 0.
std::vector<Ns> guess_offsets(std::size_t hosts, const std::vector<wire::MessageRow>& rows, const HostOf& host_of);

/// Delays each receive that still ends before its send begins, with as many later calls as it must. Returns the
/// largest delay.
Ns restore_causality(const Traffic& traffic, std::vector<wire::MessageRow>& rows);

}  // namespace culprit::formats::mpi
