// Which runs `runs prune` removes.

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"

namespace culprit::cli {
namespace {

constexpr const char* usual_age = "30d";
constexpr int usual_kept_runs = 10;

/// As the store writes times.
std::string time_before_now(const std::string& age) {
  constexpr std::array<std::pair<std::string_view, double>, 5> seconds_in{
      {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86'400}, {"w", 604'800}}};
  double count = 0;
  const auto [unit, problem] = std::from_chars(age.data(), age.data() + age.size(), count);
  const auto* known = std::ranges::find(seconds_in, std::string_view(unit), [](const auto& one) { return one.first; });
  if (problem != std::errc() || known == seconds_in.end() || !(count >= 0))
    throw Error(fmt::format("--older-than '{}' is not an age. Write it as 12h, 30d or 8w.", age));
  const double time = std::max(static_cast<double>(std::time(nullptr)) - count * known->second, 0.0);
  return fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::gmtime(static_cast<std::time_t>(time)));
}

}  // namespace

std::vector<store::StoredRun> runs_to_prune(std::vector<store::StoredRun> runs, const Arguments& arguments) {
  const bool is_usual = arguments.older_than.empty() && arguments.max_size.empty() && arguments.kept_runs < 0;
  const std::string age = is_usual ? usual_age : arguments.older_than;
  const std::string too_old = age.empty() ? "" : time_before_now(age);
  const std::uint64_t most_bytes =
      arguments.max_size.empty() ? UINT64_MAX : parse_size(arguments.max_size, "--max-size");
  const bool is_by_count = age.empty() && arguments.max_size.empty();
  const std::ptrdiff_t kept = is_usual ? usual_kept_runs : std::max(arguments.kept_runs, 0);

  std::uint64_t bytes = 0;
  for (const store::StoredRun& run : runs) bytes += run.bytes.value_or(0);
  runs.resize(std::max<std::ptrdiff_t>(std::ssize(runs) - kept, 0));
  std::vector<store::StoredRun> chosen;
  for (store::StoredRun& run : runs) {
    const bool makes_room = bytes > most_bytes && run.bytes > 0U;
    if (!run.note.empty() || !(is_by_count || run.started <= too_old || makes_room)) continue;
    bytes -= run.bytes.value_or(0);
    chosen.push_back(std::move(run));
  }
  return chosen;
}

}  // namespace culprit::cli
