#pragma once

// This folder has what every layer may use, and knows nothing of traces. Start with times (here), typed ids (ids.hpp)
// and errors (error.hpp). Data that grows with a trace is kept in a Column (column.hpp), and partitions talk through an
// Exchange (exchange.hpp). The rest are small helpers for files, text and commands.

#include <cstdint>
#include <string>
#include <string_view>

namespace culprit {

/// Times are whole nanoseconds, so that sums do not depend on the order of their terms.
using Ns = std::int64_t;

inline constexpr Ns microsecond = 1'000;
inline constexpr Ns millisecond = 1'000'000;
inline constexpr Ns second = 1'000'000'000;

constexpr double to_seconds(Ns time) { return static_cast<double>(time) / second; }

/// `amount * part / whole` without overflow, or 0 if `whole` is not positive.
constexpr Ns portion(Ns amount, Ns part, Ns whole) {
  __extension__ using Wide = __int128;
  return whole > 0 ? static_cast<Ns>(static_cast<Wide>(amount) * part / whole) : 0;
}

constexpr Ns scaled(Ns time, double factor) { return static_cast<Ns>(static_cast<double>(time) * factor); }

/// `part / whole`, or 0 if `whole` is not positive.
constexpr double ratio(Ns part, Ns whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

/// Whether `part` is the majority of `whole`.
constexpr bool is_most_of(Ns part, Ns whole) { return part * 2 > whole; }

/// The clock that every time in a recording is read from.
Ns monotonic_now();

// Each parser throws an Error that names `option`.
Ns parse_duration(std::string_view text, std::string_view option);         ///< "5s", "250ms", "2m", "1h"
std::uint64_t parse_size(std::string_view text, std::string_view option);  ///< "512K", "10G"
double parse_share(std::string_view text, std::string_view option);        ///< "10%", "0.1"

std::string format_seconds(double seconds);
std::string format_share(double share);
std::string format_size(std::uint64_t bytes);
std::string format_count(std::int64_t count);

}  // namespace culprit
