#include "analysis/accounting/split.hpp"

namespace culprit::analysis {

void split_gaps(const Column<Span>& spans, Ns /*system*/, Lane& lane) {
  std::map<trace::SampleKind, Ns> weights;
  Ns sampled = 0;
  for (const trace::Sample& sample : lane.timeline.samples) {
    if (sample.kind == trace::SampleKind::faults) continue;
    weights[sample.kind] += sample.weight;
    sampled += sample.weight;
  }
  for (std::size_t i = 0; i < spans.size(); ++i) {
    GapTime gap{
        .begin = lane.gap_begin(i), .end = lane.gap_end(i), .fault = spans[i].faults, .blocked = spans[i].blocked};
    const Ns cpu = spans[i].cpu - gap.fault;
    gap.spin = portion(cpu, weights[trace::SampleKind::spin], sampled);
    gap.sync = portion(cpu, weights[trace::SampleKind::synchronising], sampled);
    gap.user = cpu - gap.spin - gap.sync;
    if (gap.begin < gap.end) lane.gap_times.push_back(gap);
  }
}

}  // namespace culprit::analysis
