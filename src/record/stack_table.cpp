#include "record/stack_table.hpp"

#include <algorithm>
#include <string_view>

namespace culprit::record {
namespace {

constexpr std::size_t deepest_stack = 256;

std::uint64_t hash_of(const void* bytes, std::size_t count) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), count});
}

}  // namespace

/// The nearest pair of a link further up the stack and an address that follows a call.
bool StackTable::find_frame_pointer(std::uint32_t process, Ns time_ns, symbols::Snapshot& snapshot) {
  if (snapshot.registers[wire::frame_pointer] != unknown_frame_pointer) return false;
  std::uint64_t link = 0;
  std::uint64_t address = 0;
  for (std::uint64_t at = (snapshot.registers[wire::stack_pointer] + 15) / 16 * 16;
       snapshot.read(at, link) && snapshot.read(at + 8, address); at += 16) {
    const Mapping* mapping =
        link < 4096 || link - at < 1U << 23U ? spaces_.find(process, address, time_ns, false) : nullptr;
    const std::string before =
        mapping != nullptr ? mapping->module->binary->bytes_at(address - mapping->bias - 7, 7) : "";
    if (before.size() < 7 || (before[2] != '\xE8' && before.find('\xFF') > 5)) continue;
    snapshot.registers[wire::frame_pointer] = at;
    return true;
  }
  return false;
}

void StackTable::unwind(std::uint32_t process, Ns time_ns, symbols::Snapshot snapshot, bool is_return_address) {
  for (std::size_t steps = 0; steps < deepest_stack; ++steps) {
    // A return address may belong to the next line, or even the next function.
    const std::uint64_t address = snapshot.registers[wire::program_counter] - (is_return_address ? 1 : 0);
    const Mapping* mapping = spaces_.find(process, address, time_ns);
    symbols::Step step{};
    if (mapping != nullptr) {
      Module& module = *mapping->module;
      frames_.push_back({&module,
                         address - mapping->bias,
                         {snapshot.registers[wire::stack_pointer], snapshot.registers[wire::frame_pointer]}});
      if (!module.unwinder) module.unwinder = std::make_unique<symbols::Unwinder>(*module.binary);
      step = module.unwinder->step(frames_.back().address, snapshot);
      if (step == symbols::Step::lost && find_frame_pointer(process, time_ns, snapshot))
        step = module.unwinder->step(frames_.back().address, snapshot);
      if (step == symbols::Step::caller) frames_.back().place.end = snapshot.registers[wire::stack_pointer];
    } else {
      const bool is_java = java_processes_.contains(process);
      const auto [module, key] =
          is_java ? std::pair<Module*, std::uint64_t>() : generated_.frame_at(process, address, time_ns);
      if (steps == 0 || module != nullptr) frames_.push_back({module, key});
      if (is_java) return;
      step = symbols::step_by_frame_pointer(snapshot);
    }
    if (step == symbols::Step::outermost || step == symbols::Step::lost) return;
    is_return_address = step == symbols::Step::caller;
  }
}

std::uint32_t StackTable::push(std::uint32_t stack, std::uint32_t module, std::uint64_t address) {
  const auto [entry, is_new] = numbers_.try_emplace({word_of(stack, module), address}, all_.size() + 1);
  if (is_new) rows_.stacks.push_back(all_.emplace_back(wire::StackRow{stack, module, address}));
  return entry->second;
}

std::uint32_t StackTable::intern(std::size_t innermost) {
  std::uint32_t stack = 0;
  // One stack mostly begins as the one before it did.
  for (std::size_t depth = 0; depth + innermost < frames_.size(); ++depth) {
    const Frame& frame = frames_[frames_.size() - 1 - depth];
    const std::array<std::uint64_t, 2> key{word_of(stack, frame.module != nullptr ? frame.module->id : 0),
                                           frame.address};
    if (depth == last_path_.size()) last_path_.emplace_back();
    auto& [last_key, number] = last_path_[depth];
    if (number == 0 || !WordEqual()(key, last_key))
      number = push(stack, static_cast<std::uint32_t>(key[0]), frame.address);
    last_key = key;
    stack = number;
  }
  return stack;
}

std::uint32_t StackTable::of_call(std::uint32_t process, Ns time_ns, std::uint64_t wrapper,
                                  const symbols::Snapshot& snapshot) {
  frames_.clear();
  if (const Mapping* mapping = wrapper != 0 ? spaces_.find(process, wrapper, time_ns) : nullptr) {
    frames_.push_back({mapping->module, wrapper - mapping->bias});
  }
  unwind(process, time_ns, snapshot, true);
  return intern(0);
}

/// A thread that is seen twice with the same registers and locals has made no progress.
bool StackTable::is_spinning(std::uint32_t thread, const symbols::Snapshot& snapshot) {
  const Frame& leaf = frames_.front();
  if (leaf.module == nullptr || leaf.module->is_managed) return false;
  // Most addresses are sampled only once, and are not worth decoding.
  const auto [entry, is_new] = leaf.module->loops.try_emplace(leaf.address);
  if (is_new) return false;
  std::optional<symbols::Loop>& loop = entry->second;
  if (!loop) loop = symbols::judge_loop(*leaf.module->binary, leaf.address);
  if (loop->outcome >= 0) return (snapshot.registers[loop->outcome] & loop->outcome_bits) != 0;
  // Where workers plainly spin, so does whoever waits for them.
  const auto is_plain_spin = [](const auto& other) {
    return other.second && other.second->kind == symbols::LoopKind::spins;
  };
  if (loop->may_spin && std::ranges::any_of(leaf.module->loops, is_plain_spin)) return true;
  if (loop->kind != symbols::LoopKind::unclear) return loop->kind == symbols::LoopKind::spins;
  const std::uint64_t state = hash_of(snapshot.registers.data(), sizeof snapshot.registers) ^
                              hash_of(snapshot.stack.data(), std::min<std::size_t>(snapshot.stack.size(), 1024));
  auto& recent = recent_states_[thread];
  return std::exchange(recent[state % recent.size()], state) == state;
}

void StackTable::describe(wire::SampleRow& sample, const symbols::Snapshot& snapshot) {
  frames_.clear();
  unwind(sample.process, sample.time_ns, snapshot, false);
  // Whatever lies inside the outermost wrapper is shown as that wrapper. But OpenMP's wrappers also run the program.
  std::size_t innermost = 0;
  int own_frames = 0;
  bool is_past_callee = false;
  for (std::size_t i = 0; i < frames_.size(); ++i) {
    const symbols::Purpose purpose =
        frames_[i].module != nullptr ? frames_[i].module->purpose : symbols::Purpose::program;
    is_past_callee |= purpose == symbols::Purpose::program || purpose == symbols::Purpose::openmp;
    if (purpose != symbols::Purpose::shim && (purpose != symbols::Purpose::ours || is_past_callee)) continue;
    innermost = i;
    own_frames += purpose == symbols::Purpose::shim ? 2 : 1;
  }
  // A linker's stub has no name or line, and is a part of making the call.
  const Frame* leaf = innermost == 0 && frames_.size() > 1 ? &frames_.front() : nullptr;
  if (leaf != nullptr && leaf->module != nullptr && !leaf->module->is_managed &&
      leaf->module->binary->is_stub(leaf->address))
    innermost = 1;
  sample.stack = intern(innermost);
  if (sample.kind == wire::SampleKind::faults) return;
  if (own_frames >= 2) {
    sample.kind = wire::SampleKind::in_call;
  } else if (wire::follows_system_call(snapshot.registers)) {
    sample.kind = wire::SampleKind::in_kernel;
  } else if (own_frames == 0 && is_spinning(sample.thread, snapshot)) {
    sample.kind = wire::SampleKind::spinning;
  }
}

}  // namespace culprit::record
