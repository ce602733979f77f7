#include "formats/recording/damage.hpp"

#include "wire/mpi_functions.hpp"

namespace culprit::formats {
namespace {

/// No sampler's period is this long.
constexpr Ns heaviest_sample = 100 * second;

bool is_time(Ns time) { return time >= 0 && time < Ns{1} << 60; }
bool is_span(Ns time) { return time >= 0 && time < longest_run; }

}  // namespace

std::size_t drop_impossible(wire::Rows& rows) {
  return std::erase_if(rows.calls,
                       [&](const wire::CallRow& row) {
                         return !is_time(row.time_ns) || !is_span(row.duration_ns) || !is_span(row.inside_ns) ||
                                !is_span(row.lag_ns) || !is_span(row.held_ns) || row.op == wire::Op::none ||
                                row.op > wire::last_op;
                       }) +
         std::erase_if(rows.samples,
                       [&](const wire::SampleRow& row) {
                         return !is_time(row.time_ns) || row.weight < 0 || row.weight > heaviest_sample ||
                                row.kind > wire::SampleKind::in_kernel;
                       }) +
         std::erase_if(rows.usages,
                       [&](const wire::UsageRow& row) {
                         return !is_time(row.time_ns) || !is_span(row.cpu_ns) || !is_span(row.system_ns) ||
                                !is_span(row.faults) || !is_span(row.blocks) || !is_span(row.preemptions);
                       }) +
         std::erase_if(
             rows.scheduler,
             [&](const auto& row) { return !is_time(row.time_ns) || !is_span(row.cpu_ns) || !is_span(row.delay_ns); }) +
         std::erase_if(
             rows.accesses,
             [&](const auto& row) { return !is_time(row.time_ns) || row.weight < 0 || row.weight > heaviest_sample; }) +
         std::erase_if(rows.calibrations,
                       [&](const auto& row) {
                         return !is_span(row.work_ps) || !is_span(row.alone_ps) || !is_span(row.shared_ps);
                       }) +
         std::erase_if(rows.bursts,
                       [&](const auto& row) { return !is_time(row.time_ns) || !is_span(row.duration_ns); }) +
         std::erase_if(rows.sightings,
                       [&](const auto& row) {
                         return !is_time(row.time_ns) || !is_span(row.since_ns) || row.blocked_ns > row.since_ns ||
                                row.blocked_ns < -row.since_ns || row.blocking > wire::Blocking::idle;
                       }) +
         std::erase_if(rows.requests,
                       [&](const auto& row) { return !is_time(row.time_ns) || !is_span(row.duration_ns); }) +
         std::erase_if(rows.definitions, [&](const auto& row) { return !is_time(row.time_ns); }) +
         std::erase_if(rows.marks,
                       [&](const auto& row) { return !is_time(row.time_ns) || row.mark > wire::Mark::progress; }) +
         std::erase_if(rows.totals,
                       [&](const auto& row) {
                         return !is_span(row.count) || !is_span(row.sum_ns) ||
                                row.function >= std::ssize(wire::mpi_names);
                       }) +
         std::erase_if(rows.cadences,
                       [&](const auto& row) {
                         return !is_time(row.time_ns) || !is_span(row.period_ns) || row.period_ns < millisecond ||
                                row.window_ns <= 0;
                       }) +
         std::erase_if(rows.lives, [&](const wire::LifeRow& row) { return !is_time(row.time_ns); });
}

std::size_t drop_impossible(std::vector<wire::MessageRow>& messages) {
  return std::erase_if(messages, [](const wire::MessageRow& row) {
    return !is_time(row.time_ns) || !is_span(row.duration_ns) || row.bytes >= std::uint64_t{1} << 50U ||
           row.function >= wire::mpi_names.size() || row.role > wire::last_role;
  });
}

}  // namespace culprit::formats
