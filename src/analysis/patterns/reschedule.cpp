#include "analysis/patterns/reschedule.hpp"

#include <cmath>

namespace culprit::analysis {
namespace {

/// Past this many jobs, bursts are not cut any finer.
constexpr std::size_t most_jobs = 2'000'000;

class Translator {
 public:
  Translator(const Flow& flow, const Rescheduling& how) : flow_(flow), how_(how) {
    std::size_t long_bursts = 1;
    for (const Actor& actor : flow.actors) long_bursts += actor.long_bursts.size();
    parts_ = std::max<std::size_t>(std::min<std::size_t>(std::lround(how.parts), most_jobs / long_bursts), 1);
    const int slots = how.slots > 0 ? how.slots : flow.slots;
    const int pool = slots > 0 ? schedule_.add_pool(slots) : Schedule::any_number;
    for (std::uint32_t i = 0; i < flow.actors.size(); ++i) add_actor(i, pool);
  }

  Ns run() {
    for (const Handoff& one : flow_.handoffs) {
      if (!how_.holds || how_.holds(one)) add_handoff(one);
    }
    for (const Meeting& meeting : flow_.meetings) {
      const Schedule::Job met = schedule_.add_job(0);
      for (const Place place : meeting.arrivals) schedule_.add_order(last_job(place), met);
      for (const Place place : meeting.departures) schedule_.add_order(met, last_job(place) + 1);
    }
    return schedule_.finish();
  }

 private:
  [[nodiscard]] Schedule::Job last_job(Place place) const { return firsts_[place.actor][place.burst + 1] - 1; }
  [[nodiscard]] Ns time_of(Place place) const { return how_.time_of ? how_.time_of(place) : flow_.at(place).time; }

  void add_actor(std::uint32_t index, int pool) {
    const Actor& actor = flow_.actors[index];
    std::vector<Schedule::Job>& firsts = firsts_.emplace_back();
    Schedule::Job last = schedule_.add_job(actor.delay);
    Ns lag = 0;
    for (std::uint32_t i = 0; i < actor.bursts.size(); ++i) {
      const Ns parts = actor.bursts[i].is_long ? static_cast<Ns>(parts_) : 1;
      firsts.push_back(last + 1);
      for (Ns part = 0; part < parts; ++part, ++last)
        schedule_.add_order(last, schedule_.add_job(time_of({index, i}) / parts, pool), std::exchange(lag, 0));
      lag = actor.bursts[i].lag;
    }
    firsts.push_back(last + 1);
  }

  void add_handoff(const Handoff& one) {
    const std::vector<std::uint32_t>& given = flow_.actors[one.from.actor].long_bursts;
    const std::vector<std::uint32_t>& taken = flow_.actors[one.to.actor].long_bursts;
    const auto before = std::ranges::upper_bound(given, one.from.burst);
    const auto after = std::ranges::upper_bound(taken, one.to.burst);
    const bool joins_bursts = one.kind == Handoff::Kind::data && before != given.begin() && after != taken.end();
    const Place source{one.from.actor, joins_bursts ? *std::prev(before) : 0};
    if (joins_bursts && parts_ > 1) {
      for (Schedule::Job part = 0; part < parts_; ++part)
        schedule_.add_order(firsts_[source.actor][source.burst] + part, firsts_[one.to.actor][*after] + part);
      return;
    }
    const Ns held_back = joins_bursts && how_.parts < 1 ? scaled(time_of(source), 1 / how_.parts - 1) : 0;
    schedule_.add_order(last_job(one.from), last_job(one.to) + 1, held_back);
  }

  const Flow& flow_;
  const Rescheduling& how_;
  Schedule schedule_;
  std::size_t parts_ = 1;
  std::vector<std::vector<Schedule::Job>> firsts_;  ///< By actor and burst.
};

}  // namespace

Ns reschedule(const Flow& flow, const Rescheduling& how) { return Translator(flow, how).run(); }

}  // namespace culprit::analysis
