#include "report/core_time.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/sort.hpp"
#include "base/units.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

struct CoreUse {
  std::string_view name;
  std::string_view phrase;  ///< It follows a percentage.
  std::string_view meaning;
};

constexpr std::array core_uses{
    CoreUse{"work", "work", "the program's own code, with its stalls on memory"},
    CoreUse{"kernel", "system calls", "system calls that the program makes"},
    CoreUse{"page_faults", "page faults", "the kernel supplies fresh memory"},
    CoreUse{"spinning", "spinning in waits", "waits that keep their core busy, as MPI's and OpenMP's do"},
    CoreUse{"synchronising", "synchronising", "calls that lock, wake or pass a message, without their waits"},
    CoreUse{"measuring", "measuring", "Culprit itself"},
    CoreUse{"other_programs", "other programs", "whatever else ran on the machine"},
    CoreUse{"idle", "idle", "nothing ran"}};

CoreUse use_of(const diagnosis::CoreTime& row) {
  const auto* const known = std::ranges::find(core_uses, row.use, &CoreUse::name);
  return known == core_uses.end() ? CoreUse{row.use, row.use, ""} : *known;
}

/// Rounded singly they could add up to 99 or 101, so those that lose most by rounding down are rounded up.
/// Empty if there is no account.
std::vector<int> whole_percentages(const diagnosis::Diagnosis& diagnosis) {
  double whole_s = 0;
  for (const diagnosis::CoreTime& row : diagnosis.core_time) whole_s += std::max(row.seconds, 0.0);
  if (whole_s <= 0) return {};
  std::vector<int> percentages;
  std::vector<double> remainders;
  int left = 100;
  for (const diagnosis::CoreTime& row : diagnosis.core_time) {
    const double exact = std::max(row.seconds, 0.0) / whole_s * 100;
    left -= percentages.emplace_back(static_cast<int>(exact));
    remainders.push_back(exact - std::floor(exact));
  }
  for (; left > 0; --left) {
    const auto largest = std::ranges::max_element(remainders);
    ++percentages[largest - remainders.begin()];
    *largest = -1;
  }
  return percentages;
}

std::string name_cores(const diagnosis::Diagnosis& diagnosis) {
  const char* owner = diagnosis.devices.empty() ? "the" : "the host's";
  const double cores = diagnosis.run.cores;
  return cores == 1 ? fmt::format("{} one core", owner) : fmt::format("{} {} cores", owner, format_number(cores));
}

}  // namespace

void write_core_shares(Page& page, const diagnosis::Diagnosis& diagnosis) {
  const std::vector<int> percentages = whole_percentages(diagnosis);
  if (percentages.empty()) return;
  std::vector<std::pair<int, std::string_view>> uses;
  for (std::size_t i = 0; i < percentages.size(); ++i) {
    if (percentages[i] > 0) uses.emplace_back(percentages[i], use_of(diagnosis.core_time[i]).phrase);
  }
  rank_by(uses, [](const auto& use) { return use.first; });
  std::string text;
  for (const auto& [percentage, phrase] : uses)
    text += fmt::format("{}{}% {}", text.empty() ? "" : ", ", percentage, phrase);
  page.blank();
  page.paragraph("", fmt::format("The time of {}: {}.", name_cores(diagnosis), text));
}

void write_core_time(Page& page, const diagnosis::Diagnosis& diagnosis) {
  const std::vector<int> percentages = whole_percentages(diagnosis);
  if (percentages.empty()) return;
  page.heading(fmt::format("What {} did:", name_cores(diagnosis)));
  for (std::size_t i = 0; i < percentages.size(); ++i) {
    const diagnosis::CoreTime& row = diagnosis.core_time[i];
    page.line(fmt::format("  {:>8}  {:>3}%  {:<14}  {}", format_seconds(row.seconds), percentages[i], in_words(row.use),
                          use_of(row).meaning));
  }
}

}  // namespace culprit::report
