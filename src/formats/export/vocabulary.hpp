#pragma once

// The words in which Culprit's exports say what a format has no record for. The importers read them back.

#include <array>
#include <optional>
#include <string_view>

#include "formats/events/roles.hpp"
#include "trace/trace.hpp"

namespace culprit::formats::exports {

// In Chrome's format: the category of events about waits and locks, the metadata event that comes first, and the one
// that gives a process its rank.
inline constexpr std::string_view own_category = "culprit";
inline constexpr std::string_view own_marker = "culprit_states_waits";
inline constexpr std::string_view own_rank = "culprit_rank";

// In OTF2: the parameters that state waits, which the kind follows, and the archive's property.
inline constexpr std::string_view waits_parameter = "culprit waits: ";
inline constexpr std::string_view releases_parameter = "culprit releases: ";
inline constexpr const char* stated_property = "CULPRIT::STATES_WAITS";

enum class Category : std::uint8_t { user, device, threads, openmp, mpi, io };
inline constexpr std::array category_names{"user", "device", "threads", "openmp", "mpi", "io"};

Category category_named(std::string_view name);
std::optional<trace::WaitKind> wait_named(std::string_view name);
events::Role role_of(Category category, std::string_view name);

}  // namespace culprit::formats::exports
