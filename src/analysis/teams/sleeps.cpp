// Tells sleep that stands for work, as in a simulation or a wait for a device, from sleep that holds a team up.

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {
namespace {

/// Workers are all occupied if they sleep for this share of their time.
constexpr double exhausted_share = 0.85;

struct Sleep {
  Ns begin = 0;
  Ns end = 0;
  FunctionId function;
  LocationId location;
  bool polls = false;
  auto operator<=>(const Sleep&) const = default;
};

/// Adds the functions of which most sleeps overlap another.
void add_concurrent(std::vector<Sleep> sleeps, std::set<FunctionId>& functions) {
  std::ranges::sort(sleeps);
  std::map<FunctionId, std::int64_t> balance;
  Ns reach = 0;
  for (std::size_t i = 0; i < sleeps.size(); ++i) {
    const bool meets_next = i + 1 < sleeps.size() && sleeps[i + 1].begin < sleeps[i].end;
    balance[sleeps[i].function] += sleeps[i].begin < reach || meets_next ? 1 : -1;
    reach = std::max(reach, sleeps[i].end);
  }
  for (const auto& [function, concurrent] : balance) {
    if (concurrent > 0) functions.insert(function);
  }
}

bool lives_by_sleeping(const Teams& teams, const Team& team) {
  const auto sleeps = [](const Team& other) { return is_most_of(other.sleep, other.busy); };
  return sleeps(team) && std::ranges::any_of(team.neighbours, [&](TeamId id) { return sleeps(teams.all[id]); });
}

/// A server whose workers are all asleep nearly all the time has too few for requests that block.
bool exhausts_server(const Trace& trace, const std::vector<Sleep>& sleeps) {
  if (!trace.process_of(sleeps.front().location).accepts_clients) return false;
  std::map<Ns, Ns> changes;
  Ns asleep = 0;
  for (const Sleep& sleep : sleeps) {
    ++changes[sleep.begin];
    --changes[sleep.end];
    asleep += sleep.end - sleep.begin;
  }
  Ns most_at_once = 0;
  for (Ns at_once = 0; const auto& [time, change] : changes) most_at_once = std::max(most_at_once, at_once += change);
  return asleep > scaled((changes.rbegin()->first - changes.begin()->first) * most_at_once, exhausted_share);
}

/// On the first partition.
std::map<std::pair<TeamId, FunctionId>, std::vector<Sleep>> gather_sleeps(Partition& partition, const Teams& teams) {
  const trace::Code& code = partition.trace.code;
  std::map<std::pair<TeamId, FunctionId>, std::vector<Sleep>> sleeps;
  auto feed = feed_to<Sleep>(partition.exchange, [&](const Sleep& sleep) {
    sleeps[{teams.id_of[sleep.location], sleep.function}].push_back(sleep);
  });
  for (const Lane& lane : partition.lanes) {
    if (teams.summaries[lane.id].sleep == 0) continue;
    for (const CallRow& row : lane.rows) {
      const Call& call = lane.calls.shapes[row.shape];
      const bool polls = call.object && partition.trace.objects[call.object].type == ObjectType::polled;
      if (call.action == Action::sleep)
        feed.send(0, {row.begin, row.end, code.function_of(code.site(call.stack)), lane.id, polls});
    }
  }
  feed.finish();
  // A poller's few sleeps in which nothing was seen to come are no work either.
  for (auto& [key, own] : sleeps) {
    if (is_most_of(std::ranges::count_if(own, &Sleep::polls), std::ssize(own))) own.clear();
    std::erase_if(own, std::mem_fn(&Sleep::polls));
  }
  std::erase_if(sleeps, [](const auto& entry) { return entry.second.empty(); });
  return sleeps;
}

}  // namespace

std::set<FunctionId> find_working_sleeps(Partition& partition, const Teams& teams) {
  std::set<FunctionId> working;
  std::map<FunctionId, std::vector<Sleep>> by_body;
  for (auto& [key, sleeps] : gather_sleeps(partition, teams)) {
    const Team& team = teams.all[key.first];
    if (exhausts_server(partition.trace, sleeps)) continue;
    if (team.mostly_sleeps())
      std::ranges::copy(sleeps, std::back_inserter(by_body[teams.summaries[team.members.back()].body]));
    if (lives_by_sleeping(teams, team)) working.insert(key.second);
    add_concurrent(std::move(sleeps), working);
  }
  // Where threads do little but sleep, stages and tasks of several kinds each overlap with those of the other kinds.
  for (auto& [body, sleeps] : by_body) add_concurrent(std::move(sleeps), working);
  Mail<FunctionId> mail(partition.exchange);
  for (const FunctionId function : working) mail.send_to_all(function);
  const std::vector<FunctionId> all = mail.deliver();
  return {all.begin(), all.end()};
}

}  // namespace culprit::analysis
