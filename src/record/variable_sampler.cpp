#include "record/variable_sampler.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "record/loads.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {
namespace {

using Kind = symbols::Type::Kind;

/// Processes mostly start early, so the gap between searches for them grows with the run's age.
constexpr Ns age_over_survey_gap = 4;
/// A process that starts late is still found within this.
constexpr Ns longest_variable_survey_gap = 200 * millisecond;

Kind kind_of(VariableSampler::Type type, symbols::Symbolizer& names, std::uint64_t address) {
  using enum VariableSampler::Type;
  if (type != declared) return type == real ? Kind::real : type == integer ? Kind::integer : Kind::unsigned_integer;
  try {
    return names.access(address, "").value_or(symbols::Access()).type.kind;
  } catch (const Error&) {
    return Kind::integer;  // It has several parts.
  }
}

}  // namespace

void VariableSampler::survey(pid_t id) {
  const std::string executable = executable_of(id);
  Process& process = processes_[id];
  if (process.executable == executable) return;
  process = {};
  const Loads loads = find_loads(id, areas_of(id));
  if (loads.whole.empty() || !executable.starts_with(loads.whole.front().binary->path())) return;
  process.executable = executable;
  const std::uint64_t bias = loads.whole.front().bias;
  symbols::Symbolizer names(loads.whole.front().binary, true);
  for (const auto& [symbol, type] : types_) {
    const auto found = names.named(symbol, false);
    if (found.size() != 1 || found[0].end - found[0].begin > 8) continue;
    process.places.push_back(
        {symbol, bias + found[0].begin, {kind_of(type, names, found[0].begin), found[0].end - found[0].begin}});
  }
}

void VariableSampler::sample(pid_t root, Ns time) {
  if (time >= next_survey_) {
    for (const pid_t id : family_of(root)) survey(id);
    next_survey_ = time + std::min(time / age_over_survey_gap, longest_variable_survey_gap);
  }
  for (auto& [id, process] : processes_) {
    for (const Place& place : process.places) {
      std::uint64_t bits = 0;
      const iovec here{&bits, place.type.size};
      const iovec there{std::bit_cast<void*>(place.address), place.type.size};
      if (process_vm_readv(id, &here, 1, &there, 1, 0) > 0)
        readings[place.symbol].push_back({time, id, place.type.to_number(bits)});
    }
  }
}

}  // namespace culprit::record
