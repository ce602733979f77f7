// Collectives, barriers and forks. Each member's nth on a group is the same meeting.

#include <span>

#include "base/slabs.hpp"
#include "base/sort.hpp"
#include "formats/events/assembly.hpp"

namespace culprit::formats::events {
namespace {

using trace::Dependency;
using Pattern = Attendance::Pattern;
using Stance = Attendance::Stance;

constexpr std::size_t meetings_probed = 8;

struct Arrival {
  Attendance attendance;
  LocationId location;
  Ns time = 0;
  Ns left = 0;
  StackId stack;
  bool is_newborn = false;
};

Ns time_of(const LocationEvents& own_events, std::size_t index) {
  return own_events.timeline.calls.rows[own_events.attendances[index].posted].begin;
}

void post(const Assembly& assembly, const LocationEvents& own_events, std::size_t index, Mail<Arrival>& mail) {
  Attendance attendance = own_events.attendances[index];
  if (!attendance.group) return;
  attendance.object = assembly.objects[attendance.object];
  const trace::Calls& calls = own_events.timeline.calls;
  const Ns left = calls.rows[attendance.done].end;
  mail.send(attendance.group.index % assembly.exchange.size(),
            {attendance, own_events.summary.id, time_of(own_events, index), left, calls.shape(attendance.posted).stack,
             attendance.done == 0 && left == assembly.trace.locations[own_events.summary.id].begin});
}

bool is_of_team(const Assembly& assembly, const Arrival& arrival) {
  return assembly.trace.objects[arrival.attendance.object].type != trace::ObjectType::communicator;
}

/// Collects arrivals until a meeting is full.
class Register {
 public:
  explicit Register(const Assembly& assembly) : assembly_(assembly) {}

  /// Calls `close(arrivals, number)` for the meeting if this one fills it.
  template <class Close>
  void add(const Arrival& arrival, Close close) {
    const Attendance& attendance = arrival.attendance;
    const bool is_thread = !assembly_.has_mpi_threads || is_of_team(assembly_, arrival);
    const LocationId member = is_thread ? arrival.location : assembly_.main_of(arrival.location);
    const std::uint32_t number =
        attendance.number != 0 ? attendance.number : ++counts_[word_of(attendance.group.index, member.index)];
    const auto [entry, is_new] = open_.try_emplace(word_of(attendance.group.index, number));
    std::vector<Arrival>& arrivals = entry.value();
    if (is_new && !spare_.empty()) {
      arrivals = std::move(spare_.back());
      spare_.pop_back();
    }
    arrivals.push_back(arrival);
    if (arrivals.size() < assembly_.shard.layout.groups[attendance.group].members.size()) return;
    close(std::span(arrivals), number);
    arrivals.clear();
    spare_.push_back(std::move(arrivals));
    open_.erase(entry);
  }

  template <class Close>
  void close_rest(Close close) {
    for (auto entry = open_.begin(); entry != open_.end(); ++entry)
      close(std::span(entry.value()), static_cast<std::uint32_t>(entry->first));
  }

 private:
  const Assembly& assembly_;
  FlatMap<std::uint64_t, std::uint32_t> counts_;
  FlatMap<std::uint64_t, std::vector<Arrival>> open_;
  std::vector<std::vector<Arrival>> spare_;
};

auto order_of(const Arrival& arrival) { return std::tuple(arrival.time, arrival.location, arrival.attendance.posted); }

class Closer {
 public:
  Closer(Assembly& assembly, Results& results) : assembly_(assembly), results_(results) {}

  void operator()(std::span<Arrival> arrivals, std::uint32_t number) const {
    if (assembly_.shard.layout.states_waits) return;
    const Arrival last = *std::ranges::max_element(arrivals, {}, order_of);
    const Attendance& kind = last.attendance;
    const auto differs = [&](const Arrival& arrival) { return arrival.attendance.pattern != kind.pattern; };
    const Arrival* root = nullptr;
    for (const Arrival& arrival : arrivals) {
      if (arrival.attendance.stance == Stance::root && (root == nullptr || order_of(arrival) < order_of(*root)))
        root = &arrival;
    }
    const bool is_full =
        kind.number != 0 || arrivals.size() >= assembly_.shard.layout.groups[kind.group].members.size();
    const bool is_sound =
        std::ranges::none_of(arrivals, differs) && (root != nullptr || kind.pattern != Pattern::from_root);
    if (!is_full || !is_sound) ++assembly_.shard.damages[Damage::partial_meeting];
    if (!is_sound) {
      for (const Arrival& arrival : arrivals) results_.add_orphan(arrival.location, arrival.attendance.done);
    } else if (kind.pattern == Pattern::from_root) {
      for (const Arrival& arrival : arrivals) follow(arrival, *root);
    } else if (kind.pattern == Pattern::scan) {
      scan(arrivals);
    } else {
      for (const Arrival& arrival : arrivals) gather(arrival, last, number);
    }
  }

 private:
  void follow(const Arrival& arrival, const Arrival& leader) const {
    if (arrival.location == leader.location || arrival.attendance.stance == Stance::passive) return;
    const Dependency dependency{leader.time,  arrival.attendance.done, leader.attendance.object, leader.location,
                                leader.stack, leader.attendance.posted};
    results_.add(arrival.location, dependency);
    if (arrival.is_newborn && is_of_team(assembly_, arrival)) results_.add_birth(arrival.location, dependency);
  }

  void scan(std::span<Arrival> arrivals) const {
    std::map<LocationId, std::size_t> ranks;
    for (const LocationId member : assembly_.shard.layout.groups[arrivals.front().attendance.group].members)
      ranks.emplace(member, ranks.size());
    std::ranges::sort(arrivals, {}, [&](const Arrival& arrival) {
      return std::pair(ranks[assembly_.main_of(arrival.location)], order_of(arrival));
    });
    const Arrival* latest = arrivals.data();
    for (const Arrival& arrival : arrivals) {
      follow(arrival, *latest);
      if (arrival.time > latest->time) latest = &arrival;
    }
  }

  void gather(const Arrival& arrival, const Arrival& last, std::uint32_t number) const {
    const Attendance& own = arrival.attendance;
    if (own.stance == Stance::passive) return;
    const bool takes = own.pattern == Pattern::all || own.stance == Stance::root;
    const bool meets = own.pattern == Pattern::all && own.posted == own.done;
    const auto add = [&](Dependency dependency, Dependency::Role role) {
      dependency.number = number;
      dependency.role = role;
      results_.add(arrival.location, dependency);
    };
    if (!meets) add({0, own.posted, last.attendance.object}, Dependency::Role::gives);
    if (!takes) return;
    add({last.time, own.done, last.attendance.object, arrival.location == last.location ? LocationId() : last.location,
         last.stack},
        meets ? Dependency::Role::meets : Dependency::Role::takes);
  }

  Assembly& assembly_;
  Results& results_;
};

}  // namespace

void probe_meetings(Assembly& assembly, std::vector<Constraint>& constraints) {
  Mail<Arrival> mail(assembly.exchange);
  for (const LocationEvents& own_events : assembly.shard.by_location) {
    for (std::size_t i = 0, sent = 0;
         i < own_events.attendances.size() && sent < meetings_probed && own_events.summary.communicates; ++i) {
      post(assembly, own_events, i, mail);
      sent += own_events.attendances[i].holds_all ? 1 : 0;
    }
  }
  Register meetings(assembly);
  for (const Arrival& arrival : mail.deliver()) {
    meetings.add(arrival, [&](std::span<Arrival> arrivals, std::uint32_t number) {
      if (!std::ranges::all_of(arrivals, [](const Arrival& one) { return one.attendance.holds_all; })) return;
      const std::uint64_t moment = std::uint64_t{1} << 63U | word_of(arrival.attendance.group.index, number);
      for (const Arrival& one : arrivals) {
        const std::uint32_t process = assembly.trace.locations[one.location].process.index;
        constraints.push_back({process, moment, one.time});
        constraints.push_back({moment, process, -one.left});
      }
    });
  }
}

std::vector<Reading> read_meetings(Assembly& assembly) {
  Mail<Arrival> mail(assembly.exchange);
  // A device's collectives have their numbers already. They are too few for the reading of all to matter.
  for (const LocationEvents& own_events : assembly.shard.by_location) {
    FlatMap<std::uint64_t, std::uint32_t> counts;
    for (Attendance attendance : own_events.attendances) {
      if (!attendance.group || (attendance.number != 0 && !attendance.holds_all)) continue;
      const bool is_numbered = attendance.number != 0;
      if (!is_numbered) attendance.number = ++counts[attendance.group.index];
      if (!attendance.holds_all || attendance.posted != attendance.done ||
          (!is_numbered && !is_read(attendance.number)))
        continue;
      mail.send(attendance.group.index % assembly.exchange.size(),
                {.attendance = attendance,
                 .location = own_events.summary.id,
                 .left = own_events.timeline.calls.rows[attendance.done].end});
    }
  }
  std::vector<Reading> readings;
  const auto process_of = [&](const Arrival& one) { return assembly.trace.locations[one.location].process.index; };
  Register meetings(assembly);
  mail.deliver([&](const Arrival& arrival, std::size_t /*sender*/) {
    meetings.add(arrival, [&](std::span<Arrival> arrivals, std::uint32_t /*number*/) {
      const Arrival& first = *std::ranges::min_element(arrivals, {}, &Arrival::location);
      for (const Arrival& one : arrivals) {
        if (process_of(one) != process_of(first))
          readings.push_back({process_of(first), process_of(one), first.left, one.left - first.left});
      }
    });
  });
  return readings;
}

void match_meetings(Assembly& assembly) {
  std::vector<LocationEvents>& by_location = assembly.shard.by_location;
  SlabCutter cutter(assembly.exchange, items_in_slab(assembly.trace.locations.size()));
  for (const LocationEvents& own_events : by_location)
    cutter.add(own_events.summary.id.index, own_events.attendances.size(),
               [&](std::size_t i) { return time_of(own_events, i); });
  const std::vector<Ns> slabs = cutter.cut();
  std::vector<std::size_t> next(by_location.size());
  Mail<Arrival> mail(assembly.exchange);
  std::vector<Arrival> arrivals;
  Register meetings(assembly);
  Results results(assembly);
  const Closer close(assembly, results);
  for (std::size_t slab = 1; slab < slabs.size(); ++slab) {
    for (std::size_t i = 0; i < by_location.size(); ++i) {
      for (; next[i] < by_location[i].attendances.size() && time_of(by_location[i], next[i]) <= slabs[slab]; ++next[i])
        post(assembly, by_location[i], next[i], mail);
    }
    mail.deliver_into(arrivals);
    if (assembly.has_mpi_threads) sort_by(arrivals, order_of);
    for (const Arrival& arrival : arrivals) meetings.add(arrival, close);
    results.deliver();
  }
  for (LocationEvents& own_events : by_location) own_events.attendances = {};
  meetings.close_rest(close);
  results.finish();
}

}  // namespace culprit::formats::events
