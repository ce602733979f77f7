// A master that hands tasks to workers: what each waits for, and a replay in which the first free one takes the next.

#include <cmath>
#include <queue>

#include "analysis/patterns/farm_roles.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A thread that creates tasks and has less than this share of any other's work loses most, creating included.
constexpr double starved_creator_share = 0.8;
/// A master with fewer bursts of its own than this for each round of tasks does not work alongside its workers.
constexpr double least_bursts_per_round = 0.5;
/// A gap of more than this many latencies is no longer the time that a request is under way.
constexpr Ns most_latencies_in_flight = 2;
/// Work on the master that is this many times its usual set-up, and longer than a task, is a serial section.
constexpr Ns serial_factor = 10;

class Farm : public Layout {
 public:
  Farm(const PatternInput& input, FarmRoles farm)
      : flow_(input.flow), master_(farm.master), workers_(std::move(farm.workers)), is_of_tasks_(input.has_tasks()) {
    measures = std::move(farm.measures);
    for (Worker& worker : workers_) {
      for (FarmTask& task : worker.tasks) {
        order_.push_back(&task);
        worker.work += flow_.scope.time.within(task.begin, task.end);
      }
    }
    sort_by(order_, &FarmTask::handed);
    if (!is_laid_out()) return;
    time_setups();
    describe(input);
  }

  [[nodiscard]] bool is_laid_out() const { return !order_.empty(); }

  [[nodiscard]] std::vector<Stretch> stretches() const override {
    std::vector<Stretch> all;
    const auto add = [&](Ns from, Ns to, std::string_view state) {
      if (to > from) all.push_back({master_->location, from, to, "master", state});
    };
    divide_serial(flow_.from(), flow_.to(), [&](Ns from, Ns to, bool is_serial) {
      busy_.divide(from, to, [&](Ns begin, Ns end, bool is_busy) {
        if (is_serial) return add(begin, end, is_busy ? "serial" : "done");
        const Ns last = std::clamp(order_.back()->handed, begin, end);
        add(begin, last, is_busy ? "setup" : "idle");
        add(last, end, "done");
      });
    });
    // Whoever works outside the tasks is in the master's role for that long.
    for (const Actor& actor : flow_.actors) {
      for (std::size_t i = 0; actor.location != master_->location && i < actor.long_bursts.size(); ++i) {
        const Burst& burst = actor.bursts[actor.long_bursts[i]];
        divide_serial(burst.begin, burst.end, [&](Ns from, Ns to, bool is_serial) {
          if (is_serial) all.push_back({actor.location, from, to, "master", "serial"});
        });
      }
    }
    for (const Worker& worker : workers_) add_worker(worker, all);
    return all;
  }

  [[nodiscard]] Ns replay(const Knobs& set) const override {
    std::vector<std::pair<Ns, Ns>> jobs = jobs_for(set);
    if (set.at("longest_first") != 0) rank_by(jobs, &std::pair<Ns, Ns>::first);
    std::priority_queue<Ns, std::vector<Ns>, std::greater<>> free;
    for (std::size_t i = 0; i < std::clamp<std::size_t>(std::lround(set.at("workers")), 1, jobs.size()); ++i)
      free.push(0);
    Ns master = 0;
    Ns end = 0;
    Ns cpu = task_cpu_;
    for (const auto& [time, whole_setup] : jobs) {
      const Ns setup = scaled(whole_setup, set.at("setup"));
      const Ns on_demand = scaled(setup, on_demand_);
      master = std::max(master + setup - on_demand, free.top()) + on_demand;
      cpu += scaled(setup, setup_cpu_share_);
      free.pop();
      free.push(master + time + scaled(latency_, set.at("setup")));
      end = std::max(end, master + time);
    }
    const Ns serial = flow_.scope.time.length() - parallel_.length();
    return scaled(serial, set.at("serial")) + std::max(end, scaled(cpu, 1 / flow_.cores));
  }

  [[nodiscard]] std::optional<Scope> inner_scope() const override {
    const Worker& worker = *std::ranges::max_element(workers_, {}, &Worker::work);
    if (worker.members.size() < 2) return std::nullopt;
    Scope scope{.is_of_ranks = flow_.scope.is_of_ranks, .restarts = true, .is_excerpt = flow_.scope.is_excerpt};
    for (const std::uint32_t member : worker.members) scope.locations.push_back(flow_.actors[member].location);
    std::ranges::sort(scope.locations);
    Intervals tasks;
    for (const FarmTask& task : worker.tasks) tasks.emplace_back(task.begin, task.end - 1);
    scope.time = Cover(std::move(tasks));
    return scope.time.length() > 0 ? std::optional(scope) : std::nullopt;
  }

 private:
  template <class Visit>
  void divide_serial(Ns from, Ns to, Visit visit) const {
    parallel_.divide(from, to, [&](Ns begin, Ns end, bool is_parallel) { visit(begin, end, !is_parallel); });
  }

  void time_setups() {
    Intervals busy;
    for (const Burst& burst : master_->bursts) {
      busy.emplace_back(burst.begin, burst.end);
      if (!is_of_tasks_ || burst.sync == SyncKind::give) busy.emplace_back(burst.ready, burst.resumed);
    }
    busy_ = Cover(std::move(busy));
    std::vector<Ns> setups;
    std::vector<Ns> times;
    Ns last_end = 0;
    Intervals running;
    for (std::size_t i = 0; i < order_.size(); ++i) {
      if (i > 0) setups.push_back(busy_.within(order_[i - 1]->handed, order_[i]->handed));
      times.push_back(order_[i]->end - order_[i]->begin);
      last_end = std::max(last_end, order_[i]->end);
      running.emplace_back(order_[i]->handed, order_[i]->end);
    }
    const Ns usual = median(setups);
    const Ns longest = std::max(usual * serial_factor, median(times));
    const Cover any_running(std::move(running));
    Intervals parallel;
    Ns from = std::max(order_.front()->handed - usual, flow_.from());
    for (const std::uint32_t number : master_->long_bursts) {
      const Burst& burst = master_->bursts[number];
      const Ns alone = burst.time - any_running.within(burst.begin, burst.end);
      if (burst.begin < from || burst.end > last_end || alone < longest) continue;
      parallel.emplace_back(std::exchange(from, burst.end), burst.end - alone);
    }
    parallel.emplace_back(from, last_end);
    Intervals inside;
    for (const auto& [begin, end] : parallel) {
      flow_.scope.time.divide(begin, end,
                              [&](Ns first, Ns last, bool is_in) { inside.emplace_back(first, is_in ? last : first); });
    }
    parallel_ = Cover(std::move(inside));

    std::vector<Ns> latencies;
    for (Ns before = flow_.from(); FarmTask * task : order_) {
      parallel_.divide(std::exchange(before, task->handed), task->handed, [&](Ns begin, Ns end, bool is_parallel) {
        task->setup += is_parallel ? busy_.within(begin, end) : 0;
      });
    }
    for (const Worker& worker : workers_) {
      for (std::size_t i = 1; i < worker.tasks.size(); ++i) {
        const FarmTask& task = worker.tasks[i];
        const Ns free = worker.tasks[i - 1].end;
        latencies.push_back(std::max<Ns>(is_of_tasks_ ? task.begin - std::max(task.handed, free)
                                                      : task.begin - task.handed + std::max<Ns>(task.asked - free, 0),
                                         0));
      }
    }
    latency_ = median(latencies);
  }

  /// Of the master's work: the part between a request and its answer, the CPU time, and how many it serves in one go.
  void watch_master() {
    Ns on_demand = 0;
    Ns all = 0;
    Ns cpu = 0;
    Ns pending = 0;
    std::int64_t giving_gaps = 0;
    bool has_given = false;
    bool is_asked = false;
    for (const Burst& burst : master_->bursts) {
      const Ns time = parallel_.within(burst.begin, burst.end);
      all += time;
      pending += is_asked ? time : 0;
      cpu += std::min(burst.cpu, time);
      if (burst.is_long) has_given = false;
      // A thread that finds a request waiting shows only by taking the queue's lock.
      is_asked |= burst.sync == SyncKind::take || burst.sync == SyncKind::queue || burst.sync == SyncKind::room;
      if (burst.sync != SyncKind::give) continue;
      on_demand += std::exchange(pending, 0);
      giving_gaps += std::exchange(has_given, true) ? 0 : 1;
      is_asked = false;
    }
    on_demand_ = is_of_tasks_ ? 0 : ratio(on_demand, all);
    setup_cpu_share_ = ratio(cpu, all);
    measures["on_demand"] = on_demand_;
    measures["served_together"] = ratio(std::ssize(order_), giving_gaps);
  }

  void describe(const PatternInput& input) {
    watch_master();
    Intervals working;
    Ns covered = is_of_tasks_ ? 0 : master_->work;
    const Worker* least = nullptr;
    const Worker* creator = nullptr;
    roles["master"] = {master_->location};
    for (const Worker& worker : workers_) {
      for (const FarmTask& task : worker.tasks) working.emplace_back(task.begin, task.end);
      for (const std::uint32_t member : worker.members) {
        covered += flow_.actors[member].work;
        if (flow_.actors[member].location != master_->location)
          roles["worker"].push_back(flow_.actors[member].location);
        for (const Burst& burst : flow_.actors[member].bursts)
          task_cpu_ += std::min(burst.cpu, parallel_.within(burst.begin, burst.end));
      }
      // A thread that both creates tasks and runs them is not free for all of them.
      const bool is_master = location_of(worker) == master_->location;
      if (is_master) creator = &worker;
      if (!is_master && (least == nullptr || worker.work < least->work)) least = &worker;
    }
    // Unless it has much less to do than any other, even with the creating.
    if (creator != nullptr && least != nullptr &&
        creator->work + master_->work < scaled(least->work, starved_creator_share))
      least = creator;
    roles["focus"] = {location_of(least != nullptr ? *least : workers_.front())};
    const Cover any_working(std::move(working));
    Ns along = 0;
    for (const std::uint32_t number : master_->long_bursts)
      along += any_working.within(master_->bursts[number].begin, master_->bursts[number].end);
    const auto count = static_cast<double>(workers_.size());
    const bool works_seldom =
        ratio(std::ssize(master_->long_bursts) * std::ssize(workers_), std::ssize(order_)) < least_bursts_per_round;
    measures.merge(Measures{{"workers", count},
                            {"covered", ratio(covered, input.flow.work())},
                            {"along", works_seldom ? 0 : ratio(along, master_->work)},
                            {"latency", to_seconds(latency_)}});
    knobs = {{"workers", count}, {"task_size", 1}, {"longest_first", 0}, {"setup", 1}, {"serial", 1}};
  }

  [[nodiscard]] LocationId location_of(const Worker& worker) const {
    return flow_.actors[worker.members.front()].location;
  }

  /// Each task's time and set-up, once they are joined or cut to the size that is asked for.
  [[nodiscard]] std::vector<std::pair<Ns, Ns>> jobs_for(const Knobs& set) const {
    constexpr std::int64_t most_jobs = 1'000'000;
    constexpr double smallest_size = 1e-3;
    const double size = std::max(set.at("task_size"), smallest_size);
    const std::int64_t most_each = std::max<std::int64_t>(most_jobs / std::ssize(order_), 1);
    const bool is_crowded = static_cast<double>(workers_.size()) > flow_.cores && is_most_of(task_cpu_, flow_.work());
    std::vector<std::pair<Ns, Ns>> jobs;
    double filled = size;
    for (const FarmTask* task : order_) {
      const Ns time = is_crowded ? task->active : task->end - task->begin;
      const std::int64_t parts = std::clamp<std::int64_t>(std::llround(task->count / size), 1, most_each);
      if (task->count < size && filled + task->count <= size + 0.5) {
        jobs.back().first += time;
        filled += task->count;
        continue;
      }
      jobs.insert(jobs.end(), parts, {time / parts, task->setup / task->count});
      filled = task->count;
    }
    return jobs;
  }

  void add_worker(const Worker& worker, std::vector<Stretch>& all) const {
    const LocationId id = location_of(worker);
    StackId stack;
    const auto add = [&](Ns from, Ns to, std::string_view state) {
      if (to <= from) return;
      if (all.back().location == id && all.back().state == state && all.back().end == from) {
        all.back().end = to;
      } else {
        all.push_back({id, from, to, "worker", state, stack});
      }
    };
    // Where the master waits for a whole round, those that it served after this worker end that much later.
    Ns served_later = 0;
    // Until `turn` the master serves others, and from then until `handed` this worker.
    const auto add_gap = [&](Ns from, Ns to, Ns asked, Ns turn, Ns handed) {
      divide_serial(from, to, [&](Ns begin, Ns end, bool is_serial) {
        if (is_serial) return add(begin, end, "serial");
        const auto inside = [&, first = begin](Ns time) { return std::clamp(time, first, end); };
        add(begin, inside(asked), "setup");
        busy_.divide(inside(asked), inside(std::max(asked, handed)), [&](Ns first, Ns last, bool is_busy) {
          if (!is_busy) {
            const Ns excused = last - first > most_latencies_in_flight * latency_ ? std::min(last - first, served_later)
                                                                                  : last - first;
            served_later = std::max<Ns>(served_later - excused, 0);
            add(first, first + excused, "queued");
            return add(first + excused, last, "held");
          }
          add(first, std::min(last, turn), "queued");
          add(std::max(first, turn), last, "setup");
        });
        add(inside(std::max(asked, handed)), end, "setup");
      });
    };
    Ns now = flow_.from();
    for (const FarmTask& task : worker.tasks) {
      stack = task.stack;
      const auto own = std::ranges::lower_bound(order_, task.handed, {}, &FarmTask::handed);
      const Ns asked = is_of_tasks_ || &task == worker.tasks.data() ? now : task.asked;
      add_gap(now, task.begin, asked, own == order_.begin() ? 0 : (*std::prev(own))->handed, task.handed);
      all.push_back({id, std::max(now, task.begin), std::max(now, task.end), "worker", "task", stack, task.count});
      now = all.back().end;
      served_later = busy_.within(task.handed, task.end);
    }
    const Ns last = std::max(order_.back()->handed, now);
    add_gap(now, last, now, last, last);
    divide_serial(last, flow_.to(),
                  [&](Ns from, Ns to, bool is_serial) { add(from, to, is_serial ? "serial" : "finish"); });
  }

  const Flow& flow_;
  const Actor* master_ = nullptr;
  std::vector<Worker> workers_;
  bool is_of_tasks_;
  std::vector<FarmTask*> order_;  ///< In which they were handed out.
  Cover busy_;                    ///< The master's.
  Cover parallel_;                ///< From the first set-up to the end of the last task, but for serial sections.
  Ns latency_ = 0;
  Ns task_cpu_ = 0;
  double on_demand_ = 0;
  double setup_cpu_share_ = 0;
};

}  // namespace

std::unique_ptr<Layout> lay_out_farm(const PatternInput& input) {
  auto farm = std::make_unique<Farm>(input, find_farm_roles(input));
  return farm->is_laid_out() ? std::move(farm) : nullptr;
}

}  // namespace culprit::analysis
