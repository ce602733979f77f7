#include "analysis/predict/schedule.hpp"

#include <deque>
#include <numeric>
#include <queue>
#include <tuple>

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

}  // namespace culprit::analysis
