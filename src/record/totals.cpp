#include "record/totals.hpp"

namespace culprit::record {

void Totals::add(const wire::TotalRow& row) {
  const auto [entry, is_new] = sums_.try_emplace({row.op, row.stack, row.function}, row);
  if (is_new) return;
  // Only a damaged recording would overflow.
  __builtin_add_overflow(entry->second.count, row.count, &entry->second.count);
  __builtin_add_overflow(entry->second.sum_ns, row.sum_ns, &entry->second.sum_ns);
}

void Totals::add(const wire::Rows& rows) {
  for (const wire::TotalRow& row : rows.totals) add(row);
  for (const wire::CallRow& call : rows.calls) {
    if (call.op != wire::Op::hold)
      add({call.op, call.stack, call.count, (call.flags & wire::folded) != 0 ? call.inside_ns : call.duration_ns});
  }
  for (const wire::SampleRow& sample : rows.samples) {
    if (sample.kind != wire::SampleKind::faults && sample.kind != wire::SampleKind::in_call)
      add({wire::Op::none, sample.stack, 1, sample.weight});
  }
}

std::vector<wire::TotalRow> Totals::rows() const {
  std::vector<wire::TotalRow> all;
  all.reserve(sums_.size());
  for (const auto& [key, sum] : sums_) all.push_back(sum);
  return all;
}

}  // namespace culprit::record
