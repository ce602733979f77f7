#include "analysis/patterns/schedule.hpp"

#include <cmath>
#include <deque>
#include <numeric>
#include <queue>

namespace culprit::analysis {

class Schedule::Runner {
 public:
  explicit Runner(const Schedule& schedule)
      : jobs_(schedule.jobs_), free_(schedule.slots_), queues_(free_.size()), firsts_(jobs_.size() + 2) {
    for (const Order& order : schedule.orders_) {
      ++needs_[order.after];
      ++firsts_[order.before + 2];
    }
    std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
    orders_.resize(schedule.orders_.size());
    for (const Order& order : schedule.orders_) orders_[firsts_[order.before + 1]++] = order;
  }

  Ns run() {
    for (Job job = 0; job < jobs_.size(); ++job) {
      if (needs_[job] == 0) events_.emplace(0, true, job);
    }
    work_off();
    // Clocks that disagree can leave a cycle.
    for (Job job = 0; job < jobs_.size(); ++job) {
      if (needs_[job] <= 0) continue;
      needs_[job] = 0;
      events_.emplace(ready_[job], true, job);
      work_off();
    }
    return end_;
  }

 private:
  void release(Job job, Ns now, bool is_start) {
    for (std::size_t i = firsts_[job]; i < firsts_[job + 1]; ++i) {
      const Order& order = orders_[i];
      if (order.is_from_start != is_start) continue;
      ready_[order.after] = std::max(ready_[order.after], now + order.delay);
      if (--needs_[order.after] == 0) events_.emplace(ready_[order.after], true, order.after);
    }
  }

  void start(Job job, Ns now) {
    release(job, now, true);
    const auto& [time, pool] = jobs_[job];
    end_ = std::max(end_, now + time);
    if (pool == any_number) return release(job, now + time, false);
    --free_[pool];
    events_.emplace(now + time, false, job);
  }

  void work_off() {
    while (!events_.empty()) {
      const auto [now, is_ready, job] = events_.top();
      events_.pop();
      const int pool = jobs_[job].second;
      if (pool == any_number) {
        start(job, now);
        continue;
      }
      if (is_ready) {
        queues_[pool].push_back(job);
      } else {
        ++free_[pool];
        release(job, now, false);
      }
      for (; free_[pool] > 0 && !queues_[pool].empty(); queues_[pool].pop_front()) start(queues_[pool].front(), now);
    }
  }

  using Event = std::tuple<Ns, bool, Job>;
  const std::vector<std::pair<Ns, int>>& jobs_;
  std::vector<int> free_;
  std::vector<std::deque<Job>> queues_;
  std::vector<std::size_t> firsts_;
  std::vector<Order> orders_;
  std::vector<int> needs_ = std::vector<int>(jobs_.size());
  std::vector<Ns> ready_ = std::vector<Ns>(jobs_.size());
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  Ns end_ = 0;
};

int Schedule::add_pool(int slots) {
  slots_.push_back(std::max(slots, 1));
  return static_cast<int>(slots_.size()) - 1;
}

Schedule::Job Schedule::add_job(Ns time, int pool) {
  jobs_.emplace_back(time, time > 0 ? pool : any_number);
  return static_cast<Job>(jobs_.size() - 1);
}

Ns Schedule::finish() const { return Runner(*this).run(); }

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
