#pragma once

// What the visual report draws. A Sketch (sketch.hpp) is gathered while the lanes exist, each told as consecutive
// stretches (narrator.hpp). Once the findings are known, compose_picture turns it into a diagnosis::Picture, with a
// plot for each finding and listings of the source.

#include "analysis/picture/sketch.hpp"

namespace culprit::analysis {

/// The analysis must have a sketch. Reads the source files that the trace names.
diagnosis::Picture compose_picture(const Trace& trace, const Analysis& analysis,
                                   const std::vector<diagnosis::Finding>& findings);

// Its parts.

diagnosis::Label label_of(const trace::Code& code, const Doing& doing);
diagnosis::Plot plot_finding(const Trace& trace, const Sketch& sketch, const Candidate& candidate);
/// Each of the sites is listed, whatever it costs.
std::vector<diagnosis::Listing> list_sources(const Trace& trace, const Sketch& sketch,
                                             const std::vector<diagnosis::Site>& sites);

inline void add_to(diagnosis::Costs& sum, const StackCosts& costs) {
  sum.time_s += to_seconds(costs.time);
  sum.waiting_s += to_seconds(costs.waiting);
  sum.blame_s += to_seconds(costs.blame);
  sum.critical_s += to_seconds(costs.critical);
}

/// The largest share that any of the costs has of its whole.
inline double weight_of(const diagnosis::Costs& costs, const diagnosis::Costs& whole) {
  const auto share = [&](double diagnosis::Costs::* part) { return whole.*part > 0 ? costs.*part / whole.*part : 0; };
  return std::max(
      {share(&diagnosis::Costs::time_s), share(&diagnosis::Costs::blame_s), share(&diagnosis::Costs::critical_s)});
}

}  // namespace culprit::analysis
