// A run is a stretch of code that is entered only at its first instruction, so only there may a patch begin. One with
// five bytes takes a jump to its copy. One with two takes a short jump to spare bytes of another. A smaller one is
// bypassed: all that leads to it is copied too. Return addresses are never changed, so exceptions unwind as before.

#include <algorithm>

#include "live/probes/assembler_x86_64.hpp"
#include "live/probes/detour.hpp"

namespace culprit::live {
namespace {

using Flow = Instruction::Flow;

constexpr std::uint64_t long_jump = 5;
constexpr std::uint64_t short_jump = 2;

struct Run {
  enum class Way : std::uint8_t { untouched, direct, by_island, bypassed };

  std::size_t first = 0;
  std::size_t end = 0;     ///< Of its instructions, without the padding that follows.
  std::uint64_t room = 0;  ///< In bytes, with that.
  bool is_entered = false;
  Way way = Way::untouched;
  std::size_t copied_end = 0;
  std::uint64_t overwritten = 0;
  std::uint64_t island = 0;
  std::uint64_t copy = 0;
  std::uint64_t copy_inside = 0;  ///< Past the hooks of the function's entry.
};
using Way = Run::Way;

class Planner {
 public:
  Planner(const Body& body, const HookSites& hook_sites, std::uint64_t region)
      : body_(body), all_(body.instructions), hook_sites_(hook_sites), region_(region), run_of_(all_.size()) {}

  Detour plan(std::uint64_t address) {
    find_runs();
    if (!hook_sites_.at_entry.empty()) {
      divert(0);
      for (const std::size_t source : all_.front().sources) divert(source);  // Such a jump is no call.
    }
    for (const auto& [place, hooks] : hook_sites_.before) divert(body_.index_of(place).value_or(0));
    const auto is_touched = [](const Run& run) { return run.way != Way::untouched; };
    if (body_.has_hidden_targets && (std::ranges::count_if(runs_, is_touched) > 1 || !hook_sites_.before.empty()))
      throw Unsafe("it has a computed jump whose targets are not known");
    // The first pass finds where each copy is.
    for (Run& run : runs_) run.copy = run.copy_inside = address;
    write_copies(address);
    write_copies(address);
    write_patches();
    return std::move(detour_);
  }

 private:
  [[nodiscard]] std::uint64_t start(const Run& run) const { return all_[run.first].address; }

  void find_runs() {
    bool is_dead = false;
    for (std::size_t i = 0; i < all_.size(); ++i) {
      const Instruction& one = all_[i];
      const Instruction& before = all_[i == 0 ? 0 : i - 1];
      const bool is_target = one.is_entered || !one.sources.empty();
      is_dead = (is_dead || !before.falls_through()) && one.flow == Flow::nothing && !is_target;
      const bool follows_call = before.flow == Flow::call || before.flow == Flow::indirect_call || !before.is_movable;
      if (!is_dead && (is_target || follows_call || !one.is_movable))
        runs_.push_back({.first = i, .is_entered = one.is_entered || follows_call});
      Run& run = runs_.back();
      if (!is_dead) run.end = i + 1;
      if (all_[run.first].is_movable) run.room += one.size;
      run_of_[i] = runs_.size() - 1;
    }
  }

  void overwrite(Run& run, std::uint64_t bytes) {
    run.overwritten += bytes;
    run.copied_end = std::max(run.copied_end, run.first + 1);
    while (run.copied_end < run.end && all_[run.copied_end].address < start(run) + run.overwritten) ++run.copied_end;
  }

  /// A host in a loop would pay two jumps on every round.
  bool find_island(Run& guest) {
    const std::vector<symbols::Extent> loops = body_.loops();
    for (const Way way : {Way::direct, Way::untouched}) {
      for (Run& host : runs_) {
        const std::uint64_t place = start(host) + std::max(host.overwritten, long_jump);
        const auto distance = static_cast<std::int64_t>(place - (start(guest) + short_jump));
        const bool is_in_loop =
            std::ranges::any_of(loops, [&](const symbols::Extent& loop) { return loop.holds(start(host)); });
        if (host.way != way || place + long_jump > start(host) + host.room ||
            distance != static_cast<std::int8_t>(distance) || (way == Way::untouched && is_in_loop))
          continue;
        host.way = Way::direct;
        overwrite(host, place + long_jump - start(host) - host.overwritten);
        guest.island = place;
        return true;
      }
    }
    return false;
  }

  /// Sees to it that the instruction runs only as a copy.
  void divert(std::size_t index) {
    Run& run = runs_[run_of_[index]];
    if (!all_[index].is_movable) throw Unsafe("it has an instruction that cannot be moved");
    run.copied_end = std::max(run.copied_end, index + 1);
    if (run.way != Way::untouched) return;
    if (run.room >= long_jump || (run.room >= short_jump && find_island(run))) {
      run.way = run.island == 0 ? Way::direct : Way::by_island;
      return overwrite(run, run.island == 0 ? long_jump : short_jump);
    }
    if (run.is_entered)
      throw Unsafe(run.first == 0 ? "it is too short for a jump, or its first bytes are jumped into"
                                  : "there is no room for a jump at one of its exits or loops");
    run.way = Way::bypassed;
    for (const std::size_t source : all_[run.first].sources) divert(source);
    const Run& before = runs_[run_of_[run.first - 1]];
    if (before.end == run.first && all_[run.first - 1].falls_through()) divert(run.first - 1);
  }

  [[nodiscard]] std::uint64_t route(std::uint64_t target) const {
    const std::optional<std::size_t> index = body_.index_of(target);
    const Run* run = index ? &runs_[run_of_[*index]] : nullptr;
    return run != nullptr && run->way != Way::untouched && run->first == index ? run->copy_inside : target;
  }

  void write_hooks(Assembler& code, const Hooks& hooks) {
    for (const auto& [hook, argument] : hooks) {
      detour_.stretches[code.here()] = {0, argument & 0xFFFFU};
      code.hook(region_ + offset_of(hook), argument);
    }
  }

  void copy_bytes(Assembler& code, const Instruction& one) const {
    std::string bytes = body_.bytes.substr(one.address - body_.begin, one.size);
    if (one.flow == Flow::indirect_call) bytes[one.detail] = static_cast<char>(bytes[one.detail] ^ 0x30);  // To a jump.
    if (one.distance_at == 0) return code.copy(bytes);
    code.copy(bytes.substr(0, one.distance_at));
    code.distance(one.target, one.size - one.distance_at - 4);
    code.copy(bytes.substr(one.distance_at + 4));
  }

  void write_instruction(Assembler& code, const Instruction& one) {
    const auto wished = hook_sites_.before.find(one.address);
    const Hooks hooks = wished != hook_sites_.before.end() ? wished->second : Hooks();
    if (one.flow == Flow::branch && one.leaves) {
      Assembler taken(code.here());
      for (const auto& [hook, argument] : hooks) taken.hook(region_, argument);
      code.jump_if(one.detail ^ 1U, taken.here() + 6 + long_jump);
    }
    write_hooks(code, hooks);
    detour_.stretches[code.here()] = {one.address};
    if (one.flow == Flow::call || one.flow == Flow::indirect_call) code.push(one.end());
    if (one.flow == Flow::branch && !one.leaves) return code.jump_if(one.detail, route(one.target));
    if (one.flow == Flow::branch || one.flow == Flow::jump) return code.jump(route(one.target));
    if (one.flow == Flow::call) return code.jump(one.target);
    copy_bytes(code, one);
  }

  void write_copies(std::uint64_t address) {
    Assembler code(address);
    for (Run& run : runs_) {
      if (run.way == Way::untouched) continue;
      run.copy = code.here();
      if (run.first == 0) write_hooks(code, hook_sites_.at_entry);
      run.copy_inside = code.here();
      for (std::size_t i = run.first; i < run.copied_end; ++i) {
        if (i > run.first && all_[i].address < start(run) + run.overwritten)
          detour_.moves[all_[i].address] = code.here();
        write_instruction(code, all_[i]);
      }
      const Instruction& last = all_[run.copied_end - 1];
      detour_.stretches[code.here()] = {last.end()};
      if (last.falls_through()) code.jump(route(last.end()));
    }
    detour_.code = code.text();
  }

  void add_patch(const Assembler& code, std::uint64_t origin) {
    Patch& patch = detour_.patches.emplace_back(code.here() - code.text().size(), origin);
    patch.size = code.text().copy(patch.after.data(), patch.after.size());
    body_.bytes.copy(patch.before.data(), patch.size, patch.address - body_.begin);
  }

  void write_patches() {
    for (const Way way : {Way::direct, Way::by_island}) {
      for (const Run& run : runs_) {
        if (run.way != way) continue;
        Assembler far(way == Way::direct ? start(run) : run.island);
        far.jump(run.copy);
        add_patch(far, start(run));
        if (way == Way::direct) continue;
        Assembler near(start(run));
        near.bytes({0xEB, static_cast<unsigned>(run.island - start(run) - short_jump)});
        add_patch(near, start(run));
      }
    }
  }

  const Body& body_;
  const std::vector<Instruction>& all_;
  const HookSites& hook_sites_;
  std::uint64_t region_;
  std::vector<Run> runs_;
  std::vector<std::size_t> run_of_;
  Detour detour_;
};

}  // namespace

Detour plan_detour(const Body& body, const HookSites& hook_sites, std::uint64_t region, std::uint64_t address) {
  return Planner(body, hook_sites, region).plan(address);
}

}  // namespace culprit::live
