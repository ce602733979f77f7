// What if reads and writes that each move very little were buffered?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Such a call takes little more than entering the kernel does. Moving a buffer's worth takes longer than this.
constexpr Ns longest_small_io = 5 * microsecond;
constexpr std::int64_t writes_over_reads_in_stream = 10;

/// A call whose stack has come from a sample may end in the language's own function, which does not say.
bool may_move_bytes(const trace::Code& code, StackId stack) {
  return symbols::has_role(code.name_of(stack), symbols::Role::moves_bytes) ||
         (stack && code.function(code.function_of(stack)).is_managed);
}

}  // namespace

void propose_small_io(const RunSummary& run, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  std::map<LocationId, std::int64_t> sent;
  std::map<LocationId, std::int64_t> received;
  for (const CallTotal& one : run.totals.calls) {
    if (!one.call.object || one.call.implied || trace.objects[one.call.object].type != ObjectType::socket) continue;
    (symbols::has_role(trace.code.name_of(one.call.stack), symbols::Role::writes) ? sent : received)[one.location] +=
        one.count;
  }
  const auto streams_out = [&](LocationId id) { return sent[id] > received[id] * writes_over_reads_in_stream; };
  std::map<StackId, Group> sites;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (!trace.has_cpu_times || !call.object || (call.action != Action::io && !call.moves_data)) continue;
    const ObjectType type = trace.objects[call.object].type;
    // On a socket, only a stream can be buffered. A request that waits for its reply has to go at once.
    const bool is_stream = type == ObjectType::socket && streams_out(one.location);
    if ((type != ObjectType::file && type != ObjectType::pipe && !is_stream) || !may_move_bytes(trace.code, call.stack))
      continue;
    Group& site = sites[call.stack];
    for (Ns* sum : {&site.cost, &site.latecomers[one.location], &site.objects[call.object], &site.symptoms[call.stack]})
      *sum += one.own_time();
    site.count += one.count;
  }
  Group all;
  Scale free_calls{{.parts = {Part::call}}};
  for (const auto& [stack, site] : sites) {
    if (site.cost >= site.count * longest_small_io) continue;
    all.merge(site);
    free_calls.what.stacks.insert(stack);
  }
  if (run.is_negligible(all.cost)) return;
  for (const CallTotal& one : run.totals.calls) {
    const ObjectId object = one.call.object;
    if (object && trace.objects[object].type != ObjectType::file && one.waited > 0 &&
        std::ranges::any_of(all.objects, [&](const auto& used) {
          return trace.objects[used.first].name == trace.objects[object].name;
        }))
      all.waiters[one.location] += one.waited;
  }
  Candidate candidate = candidate_from(run, "small-io", all);
  candidate.cause = candidate.symptom;
  candidate.fix.emplace_back(free_calls);
  remove_lag(candidate.fix, candidate.waiters);
  candidate.prediction = predict_within(*run.model, candidate.fix, Bound::time_removed, candidate.lost);
  candidate.measures["cost-each"] = to_seconds(all.cost) / static_cast<double>(all.count);
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
