#pragma once

// Builds small traces by hand. Times are milliseconds, and work is sampled once in each.

#include <cmath>
#include <map>
#include <string>

#include "analysis/analyse.hpp"
#include "formats/recording/waits/sources.hpp"

namespace culprit::test {

inline constexpr analysis::Settings settings{0.00015, 0.03, 0.04, 0.01, 4, 6, 4096, 300000, 0, 3000000};

class Builder {
 public:
  /// Conditions and barriers are objects that the analysis matches, or hand-offs that reach it as dependencies.
  enum class Waits : std::uint8_t { as_objects, as_dependencies };

  explicit Builder(int cores, Waits waits = Waits::as_objects) : waits_(waits) {
    trace_.processes.add({trace_.hosts.add({.cores = cores})});
    trace_.kernel = stack({"(kernel)"});
  }

  /// One thread's story, told in order.
  class Thread {
   public:
    Thread(Builder& builder, trace::LocationId id, std::string body)
        : builder_(builder), id_(id), body_(std::move(body)) {}

    Thread& work(const std::string& function, int length) {
      for (int i = 0; i < length; ++i, now() += millisecond) {
        timeline().samples.push_back({now() + millisecond / 2, millisecond, builder_.stack({body_, function})});
      }
      return *this;
    }
    /// System calls that nothing wraps or samples. The CPU time is read after them, so all before must have been work.
    Thread& enter_kernel(int length) {
      Column<trace::Usage>& usage = timeline().usage;
      if (usage.empty()) usage.push_back({});
      now() += length * millisecond;
      const Ns system = usage.back().system + length * millisecond;
      usage.push_back({now(), std::ssize(timeline().samples) * millisecond + system, system});
      return *this;
    }
    Thread& meet(const std::string& barrier, int until) {
      if (is_linked()) return link(trace::Action::meet, trace::WaitKind::barrier, barrier, until);
      call(trace::Action::meet, trace::ObjectKind::barrier, barrier, until).generation = generations_[barrier]++;
      return *this;
    }
    Thread& await(const std::string& name, int until) {
      if (is_linked()) return link(trace::Action::await, trace::WaitKind::condition, name, until);
      return add(trace::Action::await, trace::ObjectKind::condition, name, until);
    }
    Thread& notify(const std::string& name) {
      if (is_linked()) return link(trace::Action::notify, trace::WaitKind::condition, name, 0);
      return add(trace::Action::notify, trace::ObjectKind::condition, name, 0);
    }
    Thread& take(const std::string& name, int until = 0) {
      return add(trace::Action::await, trace::ObjectKind::semaphore, name, until);
    }
    Thread& post(const std::string& name) { return add(trace::Action::notify, trace::ObjectKind::semaphore, name, 0); }
    Thread& send(const std::string& channel) {
      return hand_off(trace::Action::notify, trace::WaitKind::late_sender, channel, 0);
    }
    Thread& receive(const std::string& channel, int until) {
      return hand_off(trace::Action::await, trace::WaitKind::late_sender, channel, until);
    }
    /// One more message that the next call waits for.
    Thread& also(const std::string& channel) {
      receive(channel, 0).calls().back().implied = true;
      return *this;
    }
    Thread& reduce(int until) { return hand_off(trace::Action::meet, trace::WaitKind::all_to_all, "reduction", until); }
    Thread& lock(const std::string& name, int until = 0) {
      trace::Call& made = call(trace::Action::acquire, trace::ObjectKind::lock, name, until);
      made.contended = made.duration() > 0;
      return *this;
    }
    Thread& unlock(const std::string& name) { return add(trace::Action::release, trace::ObjectKind::lock, name, 0); }
    Thread& sleep(const std::string& function, int length) {
      calls().push_back(
          {now(), now() + length * millisecond, trace::Action::sleep, {}, builder_.stack({body_, function})});
      now() += length * millisecond;
      return *this;
    }
    /// The run's end takes it along, as it does a pool's workers.
    void cut_off() { builder_.trace_.locations[id_].cut = true; }
    [[nodiscard]] int time() { return static_cast<int>(now() / millisecond); }

   private:
    Ns& now() { return builder_.trace_.locations[id_].end; }
    trace::Timeline& timeline() { return builder_.trace_.timelines[id_]; }

    std::vector<trace::Call>& calls() { return builder_.calls_[id_]; }

    trace::Call& call(trace::Action action, trace::ObjectKind kind, const std::string& name, int until) {
      const auto [object, is_new] = builder_.objects_.try_emplace(name);
      if (is_new) object->second = builder_.trace_.objects.add({.kind = kind, .name = name, .is_named = true});
      const Ns begin = std::exchange(now(), std::max(now(), until * millisecond));
      return calls().emplace_back(
          trace::Call{begin, now(), action, object->second, builder_.stack({body_, "at_" + name})});
    }
    [[nodiscard]] bool is_linked() const { return builder_.waits_ == Waits::as_dependencies; }
    Thread& link(trace::Action action, trace::WaitKind wait, const std::string& name, int until) {
      trace::Call& made = call(action, trace::ObjectKind::handoff, name, until);
      made.generation = ++generations_[name];
      builder_.trace_.objects[made.object].wait = wait;
      return *this;
    }
    Thread& hand_off(trace::Action action, trace::WaitKind wait, const std::string& name, int until) {
      link(action, wait, name, until).calls().back().paradigm = trace::Paradigm::mpi;
      return *this;
    }
    Thread& add(trace::Action action, trace::ObjectKind kind, const std::string& name, int until) {
      call(action, kind, name, until);
      return *this;
    }

    Builder& builder_;
    trace::LocationId id_;
    std::string body_;
    std::map<std::string, std::uint32_t> generations_;
  };

  Thread thread(const std::string& body = "worker") {
    trace_.timelines.add(trace::Timeline());
    return {*this, trace_.locations.add({trace::ProcessId(0), body}), body};
  }

  /// The next rank of one job.
  Thread rank() {
    const int number = ranks_++;
    trace_.timelines.add(trace::Timeline());
    const trace::ProcessId process = trace_.processes.add({.host = trace::HostId(0), .rank = number});
    return {*this,
            trace_.locations.add({.process = process, .name = "rank " + std::to_string(number), .is_main = true}),
            "main"};
  }

  analysis::Analysis analyse(std::size_t partitions = 1, const analysis::Settings& with = settings) {
    for (const trace::Location& location : trace_.locations)
      trace_.wall = trace_.duration = std::max(trace_.duration, location.end);
    formats::CallLists lists(trace_.locations.size());
    for (const auto& [id, calls] : calls_) lists[id] = calls;
    for (trace::Timeline& timeline : trace_.timelines) timeline.dependencies.clear();
    formats::link_handoffs(trace_, lists);
    for (const trace::LocationId id : lists.ids()) trace_.timelines[id].calls = trace::Calls(lists[id]);
    return analysis::analyse(trace_, with, partitions);
  }

  [[nodiscard]] const trace::Trace& trace() const { return trace_; }
  trace::Trace take_trace() { return std::move(trace_); }

 private:
  trace::StackId stack(std::initializer_list<std::string> names) {
    trace::StackId stack;
    for (const std::string& name : names) {
      stack = trace_.code.push(
          stack, trace_.code.intern(trace::Frame{trace_.code.intern(trace::Function{name}), "test.c", 1}));
    }
    return stack;
  }

  Waits waits_;
  trace::Trace trace_;
  std::map<trace::LocationId, std::vector<trace::Call>> calls_;
  int ranks_ = 0;
  std::map<std::string, trace::ObjectId> objects_;
};

/// Whole milliseconds by function.
inline std::map<std::string, long> by_function(const std::vector<diagnosis::Share>& shares) {
  std::map<std::string, long> times;
  for (const diagnosis::Share& share : shares) times[share.site.function] = std::lround(share.seconds * 1000);
  return times;
}

/// In milliseconds, of the best candidate of a shape.
inline long gain_of(const analysis::Analysis& analysis, const std::string& shape) {
  Ns best = 0;
  for (const analysis::Candidate& candidate : analysis.candidates)
    best = std::max(best, candidate.shape == shape ? candidate.prediction.gain : 0);
  return std::lround(ratio(best, millisecond));
}

}  // namespace culprit::test
