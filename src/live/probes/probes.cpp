#include "live/probes/probes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "live/probes/unsafe.hpp"

namespace culprit::live {
namespace {

constexpr int deepest_tail_call = 4;
/// With fewer samples in a probe, its predicted cost is surer than its measured one.
constexpr double least_samples = 20;
/// If more calls than this share never come back through their probe, their times are incomplete.
constexpr double most_unreturned_share = 0.02;

double predict(unsigned wants) {
  return ((wants & times) != 0 ? nanoseconds_for(Hook::enter) + nanoseconds_for(Hook::leave)
                               : nanoseconds_for(Hook::count)) +
         ((wants & notes) != 0 ? nanoseconds_for(Hook::note) : 0);
}

void refuse(Probe& probe, std::string cause) {
  probe.state = Probe::State::refused;
  probe.refusal = std::move(cause);
}

}  // namespace

void Probes::find_followers(Probe& probe, Spot from, int depth) {
  for (const Instruction& one : patcher_.body_at(from.address).instructions) {
    if (!one.leaves || one.flow == Instruction::Flow::ret) continue;
    const Spot next{one.target};
    const auto callee = one.flow != Instruction::Flow::indirect_jump ? image_.function_at(one.target) : std::nullopt;
    if (!callee || callee->address() != one.target || depth == deepest_tail_call ||
        std::ranges::count(probe.spots, next) + std::ranges::count(probe.followers, next) > 0)
      continue;
    patcher_.check(next, times);
    probe.followers.push_back(next);
    find_followers(probe, next, depth + 1);
  }
}

std::shared_ptr<Probe> Probes::add(std::string name, std::vector<Spot> spots, unsigned wants) {
  auto probe = std::make_shared<Probe>(std::move(name), wants | counts, std::move(spots));
  try {
    for (const Spot spot : probe->spots) {
      patcher_.check(spot, wants);
      if ((wants & times) != 0) find_followers(*probe, spot, 0);
    }
  } catch (const Unsafe& cause) {
    refuse(*probe, cause.what());
  }
  return probes_.emplace_back(probe);
}

std::vector<symbols::Extent> Probes::loops_at(const std::vector<std::uint64_t>& addresses) {
  // A loop's line is that of its test, which is at its end. So the smallest loop around that is the one.
  std::map<std::uint64_t, std::uint64_t> found;
  for (const std::uint64_t address : addresses) {
    std::optional<symbols::Extent> least;
    try {
      for (const symbols::Extent& loop : patcher_.body_at(address).loops()) {
        if (loop.holds(address) && (!least || loop.size < least->size)) least = loop;
      }
    } catch (const Unsafe&) {
      continue;
    }
    if (least) found[least->address] = least->size;
  }
  // The line also sets the loop up, which is in the one around it.
  std::vector<symbols::Extent> loops;
  for (const auto& [head, size] : found) {
    const auto inner = found.upper_bound(head);
    if (inner == found.end() || inner->first >= head + size) loops.push_back({head, size});
  }
  return loops;
}

Wants Probes::wanted() const {
  Wants all;
  for (const auto& probe : probes_) {
    if (probe->state != Probe::State::in) continue;
    for (const Spot spot : probe->spots) all[spot] |= probe->wants;
    for (const Spot spot : probe->followers) all[spot] |= counts | times;
  }
  return all;
}

void Probes::install() {
  // If they cannot all go in, the newest is the first suspect.
  for (Wants next = wanted(); next != installed_; next = wanted()) {
    try {
      const Ns stood = patcher_.apply(next);
      spent_ += stood;
      credit_ -= static_cast<double>(stood);
      std::erase_if(accounts_, [&](auto& entry) { return !next.contains(entry.first) && entry.second.calls == 0; });
      for (auto& [spot, account] : accounts_) {
        if (!next.contains(spot) || !installed_.contains(spot) || next[spot] != installed_[spot]) account.slots.clear();
      }
      if (installed_.empty()) notes_read_.clear();
      installed_ = std::move(next);
      return read(true);
    } catch (const Unsafe& cause) {
      const auto newest = std::ranges::find(probes_.rbegin(), probes_.rend(), Probe::State::in, &Probe::state);
      if (newest == probes_.rend()) return;
      refuse(**newest, cause.what());
      installed_[Spot()] = counts;  // Some may have gone in.
    }
  }
}

void Probes::withdraw() {
  if (!installed_.empty() || patcher_.needs_cleaning()) spent_ += patcher_.apply({});
  installed_.clear();
}

void Probes::read_cell(Account& account, std::uint64_t address, pid_t thread, Cell cell, bool is_baseline) {
  const auto [entry, is_new] = account.slots.try_emplace(address);
  Seen& seen = entry->second;
  if (is_new && is_baseline) {
    seen = {cell, cell.ticks, cell.start};
    // A call from the last time that the probe was in would never be seen to end.
    if (cell.start != 0 && process_.get<std::uint64_t>(cell.frame) != cell.caller)
      process_.put(address + offsetof(Cell, start), 0UL);
  }
  if (is_baseline) return;
  // An exception or longjmp has left the call if its return address is gone and it has still not returned.
  bool is_inside = cell.start != 0 && cell.start != seen.stale;
  if (cell.start != 0 && cell.start == seen.cell.start && process_.get<std::uint64_t>(cell.frame) != cell.caller &&
      process_.get<Cell>(address).start == cell.start) {
    process_.put(address + offsetof(Cell, start), 0UL);
    is_inside = false;
  }
  const std::uint64_t now = read_ticks();
  const std::uint64_t ticks = cell.ticks + (is_inside && now > cell.start ? now - cell.start : 0);
  Passage& passage = account.passages[thread];
  passage.calls += static_cast<double>(cell.calls - seen.cell.calls);
  if (seen.stale != 0 && cell.start != seen.stale) std::tie(seen.stale, seen.ticks) = std::pair(0, ticks);
  if (ticks > seen.ticks)
    passage.time += static_cast<Ns>(static_cast<double>(ticks - std::exchange(seen.ticks, ticks)) * tick_ns());
  passage.is_timed = seen.is_timed |= cell.begun != seen.cell.begun;
  passage.is_inside |= is_inside;
  account.busiest = std::max(account.busiest, passage.calls);
  account.calls += static_cast<double>(cell.calls - seen.cell.calls);
  account.begun += static_cast<double>(cell.begun - seen.cell.begun);
  account.finished += static_cast<double>(cell.finished - seen.cell.finished);
  account.inside += 1;
  seen.cell = cell;
}

void Probes::read_notes(std::uint64_t region, std::uint64_t slot, pid_t thread, std::uint64_t count, bool is_baseline) {
  auto& [begun, ended] = notes_read_.try_emplace(slot, is_baseline ? count : 0, is_baseline ? count : 0).first->second;
  if (is_baseline || ended >= count) return;
  const auto ring = process_.get<Note>(slot + cell_count * sizeof(Cell), note_count);
  const std::uint64_t from = std::max(ended, count - std::min(count, note_count - 1));
  ended = count - (ring[(count - 1) % note_count].end == 0 ? 1 : 0);
  const std::pair now(monotonic_now(), read_ticks());
  const auto to_time = [&, length = tick_ns()](std::uint64_t ticks) {
    return now.first - static_cast<Ns>(static_cast<double>(now.second - ticks) * length);
  };
  for (const auto& [spot, wants] : installed_) {
    const Patcher::Place place = patcher_.places().at(spot);
    for (std::uint64_t i = from; i < count && place.region == region && (wants & notes) != 0; ++i) {
      Note note = ring[i % note_count];
      if (note.cell != place.cell) continue;
      if (i >= begun) accounts_[spot].passages[thread].notes.push_back(note);
      if (note.end == 0) continue;
      std::tie(note.begin, note.end) = std::pair(to_time(note.begin), to_time(note.end));
      accounts_[spot].passages[thread].ended.push_back(note);
    }
  }
  begun = count;
}

double Probes::tick_ns() const {
  return static_cast<double>(monotonic_now() - first_reading_.first) /
         static_cast<double>(read_ticks() - first_reading_.second);
}

void Probes::read(bool is_baseline) {
  std::map<std::uint64_t, std::size_t> cells;
  for (const auto& [spot, wants] : installed_) {
    const Patcher::Place place = patcher_.places().at(spot);
    cells[place.region] = std::max(cells[place.region], place.cell / sizeof(Cell) + 1);
    Account& account = accounts_[spot];
    if (!is_baseline)
      std::tie(account.passages, account.busiest, account.inside) = std::tuple(std::map<pid_t, Passage>(), 0, 0);
  }
  for (const auto& [region, count] : cells) {
    std::vector<std::uint64_t> keys = process_.get<std::uint64_t>(region + keys_offset, slot_count);
    keys.push_back(1);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == 0) continue;
      const std::uint64_t slot = region + slots_offset + i * slot_bytes;
      const std::string bytes = process_.read(slot, count * sizeof(Cell));
      if (bytes.size() < count * sizeof(Cell)) throw Gone(process_.id());
      const pid_t thread = process_.get<pid_t>(keys[i] + patcher_.id_offset());
      for (const auto& [spot, wants] : installed_) {
        const Patcher::Place place = patcher_.places().at(spot);
        Cell cell{};
        if (place.region == region) bytes.copy(reinterpret_cast<char*>(&cell), sizeof cell, place.cell);
        if (cell.calls > 0) read_cell(accounts_[spot], slot + place.cell, thread, cell, is_baseline);
      }
      Cell first{};
      bytes.copy(reinterpret_cast<char*>(&first), sizeof first);
      read_notes(region, slot, thread, first.calls, is_baseline);
    }
  }
}

void Probes::gather(Probe& probe, Ns interval) {
  probe.passages.clear();
  const auto is_in = [&](Spot spot) {
    return installed_.contains(spot) && (installed_[spot] & probe.wants) == probe.wants;
  };
  probe.covered = probe.state == Probe::State::in && std::ranges::all_of(probe.spots, is_in) ? interval : 0;
  diagnosis::ProbeCost& cost = costs_[fmt::format("{} {}", probe.name, probe.wants)];
  double sampled = 0;
  double samples = 0;
  double predicted = 0;
  for (const Spot spot : probe.covered > 0 ? probe.spots : std::vector<Spot>()) {
    const Account& account = accounts_[spot];
    for (const auto& [thread, part] : account.passages) {
      Passage& passage = probe.passages[thread];
      passage.calls += part.calls;
      passage.time += part.time;
      passage.is_timed |= part.is_timed;
      passage.is_inside |= part.is_inside;
      if (part.is_inside || !passage.is_inside)
        passage.notes.insert(passage.notes.end(), part.notes.begin(), part.notes.end());
      passage.ended.insert(passage.ended.end(), part.ended.begin(), part.ended.end());
      cost.calls += part.calls;
    }
    std::tie(sampled, samples, predicted) =
        std::tuple(sampled + account.sampled, samples + account.samples, predicted + account.predicted);
    // Two readings of a cell are not of one instant, so each may be off by a call.
    const double left = account.begun - account.finished - 2 * account.inside;
    if (probe.wants == (counts | times) && left > most_unreturned_share * account.begun)
      refuse(probe, "it is often left by an exception, or in some other way that a probe does not see");
  }
  cost.name = probe.name + ((probe.wants & notes) != 0   ? " (arguments)"
                            : (probe.wants & times) != 0 ? " (time)"
                                                         : " (count)");
  cost.state = probe.state == Probe::State::refused ? "sampled" : probe.was_rationed ? "rationed" : "in";
  cost.predicted_ns = predict(probe.wants);
  if (samples >= least_samples && predicted > 0) cost.measured_ns = cost.predicted_ns * sampled / predicted;
}

double Probes::cost_of(Spot spot, unsigned wants) const {
  const auto found = accounts_.find(spot);
  if (found == accounts_.end() || !installed_.contains(spot)) return 0;
  const Account& account = found->second;
  const double correction = account.samples >= least_samples ? account.sampled / account.predicted : 1;
  return account.busiest * predict(wants) * correction;
}

void Probes::govern(Ns interval) {
  double cost = 0;
  for (const auto& [spot, wants] : installed_) {
    Account& account = accounts_[spot];
    for (const auto& [thread, passage] : account.passages) account.predicted += passage.calls * predict(wants);
    cost += cost_of(spot, wants);
  }
  cost = std::min(cost, static_cast<double>(interval));
  const double income = budget_ * static_cast<double>(interval);
  const double full = budget_ * static_cast<double>(rhythm_);
  spent_ += static_cast<Ns>(cost);
  credit_ = std::min(credit_ + income - cost, full);
  const auto own_cost = [&](const std::shared_ptr<Probe>& probe) {
    double sum = 0;
    for (const Spot spot : probe->spots) sum += cost_of(spot, probe->wants);
    for (const Spot spot : probe->followers) sum += cost_of(spot, times);
    return probe->state == Probe::State::in ? sum : 0;
  };
  for (const auto& probe : probes_) {
    if (probe->state == Probe::State::resting && credit_ >= full / 2) probe->state = Probe::State::in;
  }
  if (credit_ >= 0 || cost <= income || probes_.empty()) return;
  Probe& costliest = **std::ranges::max_element(probes_, {}, own_cost);
  if (costliest.state != Probe::State::in) return;
  costliest.state = Probe::State::resting;
  costliest.was_rationed = true;
  if (costliest.wants == (counts | times))
    refuse(costliest, fmt::format("timing it costs {}, which is past --max-overhead",
                                  format_share(cost / static_cast<double>(interval))));
}

void Probes::update() {
  probes_.remove_if([](const auto& probe) { return probe.use_count() == 1; });
  for (const auto& probe : probes_) {
    const auto is_unloaded = [&](Spot spot) { return image_.module_at(spot.address) == nullptr; };
    if (std::ranges::any_of(probe->spots, is_unloaded)) refuse(*probe, "its library was unloaded");
  }
  read(false);
  const Ns now = monotonic_now();
  const Ns interval = now - std::exchange(updated_, now);
  for (const auto& probe : probes_) gather(*probe, interval);
  govern(interval);
  const bool was_empty = installed_.empty();
  const bool must_wait = wanted() != installed_ && is_in_long_transfer(process_);
  for (const auto& probe : probes_)
    probe->postponed = must_wait && probe->covered == 0 ? probe->postponed + interval : 0;
  if (!must_wait) install();
  if (was_empty) updated_ = monotonic_now();
}

bool Probes::screen(wire::Registers& registers, Ns weight) {
  const auto meaning = patcher_.explain(registers);
  if (const auto* original = std::get_if<std::uint64_t>(&meaning)) registers[wire::program_counter] = *original;
  const Spot* spot = std::get_if<Spot>(&meaning);
  if (spot != nullptr && accounts_.contains(*spot)) {
    accounts_[*spot].sampled += static_cast<double>(weight);
    accounts_[*spot].samples += 1;
  }
  return spot == nullptr;
}

std::vector<diagnosis::ProbeCost> Probes::costs() const {
  std::vector<diagnosis::ProbeCost> all;
  all.reserve(costs_.size());
  for (const auto& [key, cost] : costs_) all.push_back(cost);
  return all;
}

}  // namespace culprit::live
