#include "formats/events/damage.hpp"

#include <fmt/format.h>

#include "base/units.hpp"

namespace culprit::formats::events {
namespace {

/// In the order of Damage. Each gets a count, and an "s" if that is not 1.
constexpr std::array sentences{
    "{} unclosed call{} (counted, but with no time in the profile)",
    "{} end{} with no beginning (ignored)",
    "{} overlap{} without nesting (each call keeps its own times)",
    "{} end{} under another name (closing the innermost call)",
    "{} slice{} with no duration (taken as 0)",
    "{} step{} back in time (moved to the event before)",
    "{} repeated definition{} (the last one stands)",
    "{} use{} of an undefined region (named by number)",
    "{} receive{} with no recorded completion (paired with sends and MPI_Wait calls by order)",
    "{} flow event{} with no other end (ignored)",
    "{} GPU operation{} with no recorded launch (keeping the same distance from the one before)",
    "{} unreadable record{} had to be left out. Write the trace again if that is more than a few.",
    "The trace is cut off in {} place{}, and what follows is left out. Copy it again, or check that the tracer "
    "finished.",
    "The events of {} location{} could not be read, and are left out. Copy the whole archive, with its folder.",
    "No receive was found for {} send{}.",
    "No send was found for {} receive{}, so any wait there has no cause.",
    "A member is missing from {} collective{}, so waits there may be too short.",
    "Clocks disagree: {} receive{} ended before the send began, so waits of about that size are unsure.",
    "Tracing was switched off {} time{}. The time while it was off counts as work in the open region.",
};

/// For those with a warning of their own: its code, and its doubt. Nothing says how long a missing wait was.
constexpr double unknown_time = diagnosis::Warning::whole_run;
constexpr std::array<std::pair<const char*, double>, 8> codes{{{"lost-records", unknown_time},
                                                               {"cut-short", unknown_time},
                                                               {"locations-unreadable", unknown_time},
                                                               {"unmatched-sends", 0},
                                                               {"unmatched-messages", unknown_time},
                                                               {"partial-collectives", unknown_time},
                                                               {"clocks-disagree", 0},
                                                               {"tracing-paused", unknown_time}}};

}  // namespace

Damages& Damages::operator+=(const Damages& other) {
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  return *this;
}

std::vector<diagnosis::Warning> Damages::describe() const {
  constexpr auto repaired = static_cast<std::size_t>(Damage::bad_record);
  static_assert(sentences.size() == std::tuple_size_v<decltype(counts_)> &&
                repaired + codes.size() == sentences.size());
  std::vector<std::string> repairs;
  std::vector<diagnosis::Warning> warnings;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    std::string text = fmt::format(fmt::runtime(sentences[i]), format_count(counts_[i]), counts_[i] == 1 ? "" : "s");
    if (i < repaired) {
      repairs.push_back(std::move(text));
    } else {
      warnings.push_back({codes[i - repaired].first, std::move(text), codes[i - repaired].second});
    }
  }
  if (!repairs.empty()) warnings.push_back({"repaired", fmt::format("Repaired: {}.", fmt::join(repairs, "; "))});
  return warnings;
}

}  // namespace culprit::formats::events
