#include "formats/gpu/collectives.hpp"

#include <fmt/format.h>

#include "base/sort.hpp"

namespace culprit::formats::gpu {
namespace {

/// Ranks may begin to trace at different steps, so without the tracer's own numbers the count starts anew in each
/// numbered step. A number has 30 bits, and these are for the count.
constexpr unsigned count_bits = 16;
constexpr std::uint32_t most_numbers = (1U << 30U) - 2;

/// Nothing if its partner is unknown.
std::optional<std::string> group_of(const Process& process, const Operation& operation, std::string_view kernel) {
  if (operation.exchange == 0) return is_point_to_point(kernel) ? std::nullopt : std::optional<std::string>("");
  const ExchangeKind& kind = process.exchanges[operation.exchange - 1];
  if (kind.name != "send" && kind.name != "recv")
    return is_point_to_point(kernel) && !holds_all(kind.name) ? std::nullopt : std::optional(kind.group);
  if (kind.peer < 0) return std::nullopt;
  const bool sends = kind.name == "send";
  return fmt::format("{} from {} to {}", kind.group, sends ? process.rank : kind.peer,
                     sends ? kind.peer : process.rank);
}

}  // namespace

Collectives number_collectives(const NestedProcess& process, const Queues& queues, const WorkKinds& kinds,
                               const events::Catalogue& catalogue) {
  const std::vector<Stream>& streams = process.given.streams;
  std::vector<Place> places;
  for (std::uint32_t stream = 0; stream < streams.size(); ++stream) {
    for (std::uint32_t i = 0; i < streams[stream].operations.size(); ++i) {
      if (kinds[streams[stream].operations[i].region.index] == Work::exchange) places.push_back({stream, i});
    }
  }
  sort_by(places, [&](Place at) { return queues.queued(at); });
  const std::span<const Step> steps = process.threads.empty() ? std::span<const Step>() : process.threads.front().steps;
  Collectives found;
  std::map<std::pair<std::string, std::int64_t>, std::uint32_t> numbers;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> counts;
  for (const Place at : places) {
    const Operation& operation = queues.operation(at);
    const std::string& kernel = catalogue.regions[operation.region].name;
    const std::optional<std::string> name = group_of(process.given, operation, kernel);
    if (!name) continue;
    const auto [entry, is_new] = numbers.try_emplace({*name, streams[at.owner].device}, numbers.size());
    if (is_new) found.groups.push_back({*name, at.owner});
    const auto later = std::ranges::upper_bound(steps, queues.queued(at), {}, &Step::begin);
    const std::uint32_t step = later == steps.begin() ? 0 : later[-1].number;
    const std::uint32_t count = ++counts[{entry->second, step}];
    const ExchangeKind* kind = operation.exchange == 0 ? nullptr : &process.given.exchanges[operation.exchange - 1];
    const std::uint32_t number = operation.sequence != 0 && (kind == nullptr || kind->peer < 0)
                                     ? operation.sequence
                                     : (step << count_bits) + count;
    found.all.push_back({at, entry->second, 1 + number % most_numbers,
                         holds_all(kernel) || (kind != nullptr && holds_all(kind->name))});
  }
  return found;
}

}  // namespace culprit::formats::gpu
