#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "base/text.hpp"
#include "report/html_parts.hpp"

namespace culprit::report {
namespace {

using diagnosis::Timeline;

/// A sum is given as so many parts of its cell, which fits one byte.
constexpr Ns parts_of_cell = 120;
constexpr std::size_t longest_name = 200;

Json place_json(const diagnosis::Site& site) {
  Json place{{"function", shorten(site.function, longest_name)}, {"file", site.file}, {"line", site.line}};
  if (!site.native.empty()) place["native"] = shorten(site.native, longest_name);
  return place;
}

Json costs_json(const diagnosis::Costs& costs) {
  return {costs.time_s, costs.waiting_s, costs.blame_s, costs.critical_s};
}

Json label_json(const diagnosis::Label& label) {
  return {{"activity", static_cast<int>(label.activity)},
          {"kind", label.kind},
          {"call", shorten(label.call, longest_name)},
          {"site", place_json(label.site)},
          {"folded", label.is_folded}};
}

/// For each period: each segment's length and label, and for a wait in an exact period its peer plus one; then 0.
std::string pack_row(const Timeline& timeline, const Timeline::Row& row) {
  PackedNumbers numbers;
  auto segment = row.segments.begin();
  for (std::size_t index = 0; index < timeline.periods.size(); ++index, numbers.add(0)) {
    const diagnosis::Period& period = timeline.periods[index];
    const Ns length = period.to - period.from;
    for (Ns sum = 0, given = 0; segment != row.segments.end() && segment->period == index; ++segment) {
      sum += segment->length;
      const Ns reached = period.is_exact ? sum : portion(parts_of_cell, sum + length / parts_of_cell / 2, length);
      if (reached == given) continue;
      numbers.add(reached - std::exchange(given, reached));
      numbers.add(segment->label);
      const diagnosis::Activity activity = timeline.labels[segment->label].activity;
      if (period.is_exact && (activity == diagnosis::Activity::wait || activity == diagnosis::Activity::idle))
        numbers.add(segment->peer + 1);
    }
  }
  return numbers.text();
}

Json timeline_json(const Timeline& timeline) {
  const auto period = [](const diagnosis::Period& one) -> Json { return {one.from, one.to, one.is_exact}; };
  const auto row = [&](const Timeline::Row& one) -> Json {
    return {{"location", one.location}, {"packed", pack_row(timeline, one)}};
  };
  PackedNumbers legs;
  for (Ns now = 0; const diagnosis::Leg& leg : timeline.critical_path) {
    legs.add(leg.location);
    legs.add(leg.from - std::exchange(now, leg.from));
    legs.add(leg.to - leg.from);
  }
  return {{"labels", list(timeline.labels, label_json)},
          {"periods", list(timeline.periods, period)},
          {"parts", parts_of_cell},
          {"rows", list(timeline.rows, row)},
          {"legs", legs.text()}};
}

Json listing_json(const diagnosis::Listing& listing) {
  const auto line = [](const diagnosis::Listing::Line& one) -> Json {
    return {{"number", one.number}, {"text", one.text}, {"costs", costs_json(one.own)}, {"called_s", one.called_s}};
  };
  return {{"file", listing.file}, {"origin", listing.origin}, {"lines", list(listing.lines, line)}};
}

Json plot_json(const diagnosis::Plot& plot) {
  const auto link = [](const diagnosis::Plot::Link& one) -> Json {
    return {{"waiter", one.waiter},
            {"latecomer", one.latecomer},
            {"begin", one.begin},
            {"until", one.until},
            {"label", label_json(one.label)}};
  };
  const auto difference = [](const diagnosis::Plot::Difference& one) -> Json {
    return {{"site", place_json(one.site)}, {"late_s", one.late_s}, {"early_s", one.early_s}};
  };
  return {{"from", plot.from},         {"to", plot.to},           {"chain", list(plot.chain, link)},
          {"waited_s", plot.waited_s}, {"waiters", plot.waiters}, {"paths", list(plot.paths, difference)},
          {"compared", plot.compared}};
}

}  // namespace

std::string PackedNumbers::text() const {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  return {Base64(bytes_.data()), Base64(bytes_.data() + bytes_.size())};
}

Json picture_json(const diagnosis::Picture& picture) {
  const auto call = [](const diagnosis::CallNode& one) -> Json {
    return {{"parent", one.parent},
            {"site", place_json(one.site)},
            {"module", one.site.module},
            {"costs", costs_json(one.costs)}};
  };
  const auto cell = [](const diagnosis::Matrix::Cell& one) -> Json {
    return {one.from, one.to, one.messages, one.bytes, one.waiting_s};
  };
  return {{"timeline", timeline_json(picture.timeline)},
          {"calls", list(picture.calls, call)},
          {"matrix", {{"groups", picture.matrix.groups}, {"cells", list(picture.matrix.cells, cell)}}},
          {"listings", list(picture.listings, listing_json)},
          {"plots", list(picture.plots, plot_json)}};
}

}  // namespace culprit::report
