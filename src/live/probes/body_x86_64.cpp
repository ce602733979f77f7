#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "base/text.hpp"
#include "live/probes/body.hpp"
#include "live/probes/unsafe.hpp"
#include "symbols/instruction_x86_64.hpp"

namespace culprit::live {
namespace {

using Flow = Instruction::Flow;

constexpr std::size_t most_padding = 15;
constexpr std::size_t longest_table = 4096;
constexpr std::uint64_t short_reach = 130;
constexpr std::uint64_t largest_function = 4U << 20U;

Flow flow_of(const ZydisDecodedInstruction& decoded, bool is_direct) {
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_RET: return Flow::ret;
    case ZYDIS_CATEGORY_CALL: return is_direct ? Flow::call : Flow::indirect_call;
    case ZYDIS_CATEGORY_COND_BR: return is_direct ? Flow::branch : Flow::plain;
    case ZYDIS_CATEGORY_UNCOND_BR: return is_direct ? Flow::jump : Flow::indirect_jump;
    default: break;
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || decoded.mnemonic == ZYDIS_MNEMONIC_HLT) return Flow::halt;
  return decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3 ? Flow::nothing
                                                                                           : Flow::plain;
}

std::optional<Instruction> decode(std::string_view code, std::uint64_t address) {
  const std::optional<symbols::Instruction> found = symbols::Instruction::decode(code, address);
  if (!found) return std::nullopt;
  const ZydisDecodedInstruction& decoded = found->decoded;
  const auto& operands = found->all_operands;
  const bool is_direct = decoded.raw.imm[0].is_relative != 0;
  Instruction instruction{address, decoded.length, flow_of(decoded, is_direct)};
  if (is_direct) instruction.target = instruction.end() + decoded.raw.imm[0].value.s;
  if (!is_direct && decoded.raw.imm[0].size >= 32) instruction.target = decoded.raw.imm[0].value.u;
  bool uses_stack = false;
  for (std::size_t i = 0; i < decoded.operand_count_visible; ++i) {
    if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    const auto& memory = operands[i].mem;
    uses_stack |= memory.base == ZYDIS_REGISTER_RSP;
    if (memory.base == ZYDIS_REGISTER_RIP) instruction.distance_at = decoded.raw.disp.offset;
    if (memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_NONE)
      instruction.target = memory.disp.value + (memory.base == ZYDIS_REGISTER_RIP ? instruction.end() : 0);
  }
  // The kernel repeats a system call where it stands. Loop instructions have no long form, and xbegin is no jump.
  const bool is_plain_branch = (decoded.opcode & 0xF0U) == 0x70 || (decoded.opcode & 0xF0U) == 0x80;
  instruction.is_movable = decoded.meta.category != ZYDIS_CATEGORY_SYSCALL &&
                           decoded.meta.category != ZYDIS_CATEGORY_INTERRUPT && instruction.flow != Flow::halt &&
                           (instruction.flow != Flow::branch || is_plain_branch) &&
                           (instruction.flow != Flow::indirect_call || !uses_stack);
  instruction.detail = instruction.flow == Flow::branch ? decoded.opcode & 0xFU : decoded.raw.modrm.offset;
  return instruction;
}

/// What is known about all of a module's code, before relocation.
struct Index {
  std::vector<std::uint64_t> starts;
  /// Into the middle of another function: targets and sources, in order.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> jumps;
};

/// Any bytes that could be a long jump or a call are taken for one.
void find_jumps(const std::string& code, std::uint64_t address, symbols::Extent all, Index& index) {
  auto next = std::ranges::upper_bound(index.starts, address);
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const auto opcode = static_cast<unsigned char>(code[at]);
    if ((opcode & 0xFEU) != 0xE8 && ((opcode & 0xF0U) != 0x80 || (at > 0 && code[at - 1] != 0x0F))) continue;
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[at + 1], sizeof distance);
    const std::uint64_t target = address + at + 5 + distance;
    while (next != index.starts.end() && *next <= address + at) ++next;
    const bool is_inside =
        next != index.starts.begin() && next != index.starts.end() && target >= next[-1] && target < *next;
    // Hand-written functions may share one piece of unwind data, so the jumps inside a small one count too.
    if (all.holds(target) && (!is_inside || *next - next[-1] < 512) &&
        !std::ranges::binary_search(index.starts, target))
      index.jumps.emplace_back(target, address + at);
  }
}

const Index& index_of(const std::shared_ptr<Module>& module) {
  static std::mutex guard;
  static std::map<std::shared_ptr<Module>, Index> known;
  const std::scoped_lock lock(guard);
  const auto [entry, is_new] = known.try_emplace(module);
  if (!is_new) return entry->second;
  constexpr std::uint64_t piece = 1U << 20U;
  entry->second.starts = module->binary().function_starts();
  for (const symbols::Extent& part : module->binary().code()) {
    for (std::uint64_t from = part.address; part.holds(from); from += piece)
      find_jumps(module->binary().bytes_at(from, piece + 4), from, part, entry->second);
  }
  std::ranges::sort(entry->second.jumps);
  return entry->second;
}

class Reader {
 public:
  Reader(const Definition& function, const Process& process)
      : function_(function), binary_(function.in.module->binary()), bias_(function.in.bias), process_(process) {}

  Body read() {
    list_instructions();
    for (std::size_t i = 0; i < body_.instructions.size(); ++i) link(i);
    find_tables();
    find_far_entries();
    find_near_entries();
    pin_restartable_sequences();
    return std::move(body_);
  }

 private:
  [[nodiscard]] bool is_own(std::uint64_t address) const { return function_.extent.holds(address - bias_); }

  void list_instructions() {
    const symbols::Extent extent = function_.extent;
    if (extent.size > largest_function) throw Unsafe("it is larger than 4 MB");
    body_.begin = function_.address();
    const auto next = std::ranges::upper_bound(starts_, extent.address);
    const std::uint64_t room =
        next != starts_.end() ? std::max(*next - extent.address, extent.size) : ~std::uint64_t{0};
    body_.bytes = binary_.bytes_at(extent.address, std::min(room, extent.size + most_padding));
    std::size_t at = 0;
    while (at < body_.bytes.size()) {
      const std::optional<Instruction> one = decode(std::string_view(body_.bytes).substr(at), body_.begin + at);
      if (at >= extent.size && (!one || one->flow != Flow::nothing ||
                                function_.in.module->symbols().function_around(extent.address + at) != nullptr))
        break;
      if (!one) throw Unsafe("it has bytes that are not known instructions");
      at += body_.instructions.emplace_back(*one).size;
    }
    if (body_.instructions.empty()) throw Unsafe("its code is not in its file");
    body_.bytes.resize(at);
    body_.instructions.front().is_entered = true;
  }

  /// A jump into the middle of an instruction, as past a lock prefix, pins that.
  void enter(std::uint64_t address) {
    if (address - body_.begin >= body_.bytes.size()) return;
    Instruction& hit = *std::prev(std::ranges::upper_bound(body_.instructions, address, {}, &Instruction::address));
    hit.is_entered = true;
    hit.is_movable &= hit.address == address;
  }

  void link(std::size_t i) {
    Instruction& instruction = body_.instructions[i];
    instruction.leaves = instruction.flow == Flow::ret;
    if (instruction.flow != Flow::jump && instruction.flow != Flow::branch) {
      // Its own address may be a label, to which an offset is added.
      if (!is_own(instruction.target) || instruction.target == body_.begin) return;
      takes_labels_ |= instruction.flow != Flow::call;
      return enter(instruction.target);
    }
    if (const auto target = body_.index_of(instruction.target)) return body_.instructions[*target].sources.push_back(i);
    enter(instruction.target);
    const auto* other = function_.in.module->symbols().function_around(instruction.target - bias_);
    instruction.leaves = !is_own(instruction.target) && (other == nullptr || !contains(other->name, ".cold"));
    if (other != nullptr && contains(other->name, ".cold")) cold_ = {other->begin, other->end - other->begin};
  }

  /// Takes the address as that of a jump table, and counts the entries that lead into the function.
  template <class Entry>
  std::size_t read_table(std::uint64_t address, std::uint64_t base) {
    const std::vector<symbols::Extent> code = binary_.code();
    std::size_t hits = 0;
    for (const Entry entry : process_.get<Entry>(address, longest_table)) {
      const std::uint64_t target = base + entry;
      if (std::ranges::none_of(code, [&](const symbols::Extent& part) { return part.holds(target - bias_); })) break;
      if (!body_.index_of(target) || target == body_.begin) continue;
      enter(target);
      ++hits;
    }
    return hits;
  }

  [[nodiscard]] std::vector<Instruction> decode_all(symbols::Extent extent) const {
    std::vector<Instruction> all;
    const std::string code = binary_.bytes_at(extent.address, std::min(extent.size, largest_function));
    for (std::size_t at = 0; at < code.size();) {
      const auto one = decode(std::string_view(code).substr(at), bias_ + extent.address + at);
      at += one ? all.emplace_back(*one).size : 1;
    }
    return all;
  }

  void find_tables() {
    const auto is_computed = [](const Instruction& one) {
      return one.flow == Flow::indirect_jump && one.distance_at == 0;
    };
    std::vector<Instruction> all = decode_all(cold_);
    all.insert(all.end(), body_.instructions.begin(), body_.instructions.end());
    const bool computes = std::ranges::any_of(all, is_computed);
    std::size_t hits = 0;
    for (const Instruction& one : all) {
      if (computes && (one.flow == Flow::plain || is_computed(one)) && function_.in.holds(one.target))
        hits += read_table<std::int32_t>(one.target, one.target) + read_table<std::uint64_t>(one.target, 0);
    }
    bool has_orphans = false;
    bool is_reached = true;
    for (Instruction& one : body_.instructions) {
      if (one.flow == Flow::indirect_jump) one.leaves = hits == 0 || !is_computed(one);
      is_reached |= one.is_entered || !one.sources.empty();
      // Nothing in sight leads here, so it is where an exception lands, or a case of a switch.
      if (!is_reached && one.flow != Flow::nothing) has_orphans = one.is_entered = is_reached = true;
      is_reached &= one.falls_through();
    }
    body_.has_hidden_targets = computes && (takes_labels_ || (hits == 0 && has_orphans));
  }

  void find_far_entries() {
    const std::uint64_t own = function_.extent.address;
    for (auto jump = std::ranges::lower_bound(index_.jumps, std::pair(own, std::uint64_t{0}));
         jump != index_.jumps.end() && jump->first < own + body_.bytes.size(); ++jump) {
      if (!function_.extent.holds(jump->second)) enter(bias_ + jump->first);
    }
  }

  /// Hand-written code may jump in from a neighbour, or have a second name for its middle.
  void find_near_entries() {
    const symbols::Extent own = function_.extent;
    auto first = std::ranges::upper_bound(starts_, own.address - std::min(own.address, short_reach));
    if (first != starts_.begin()) --first;
    const std::uint64_t from = first != starts_.end() ? std::min(*first, own.address) : own.address;
    for (const symbols::Extent side :
         {symbols::Extent{from, own.address - from}, {own.address + own.size, short_reach}}) {
      for (const Instruction& one : decode_all(side)) {
        if (one.flow == Flow::jump || one.flow == Flow::branch) enter(one.target);
      }
    }
    for (const Instruction& one : body_.instructions) {
      const auto* symbol = function_.in.module->symbols().function_around(one.address - bias_);
      if (symbol != nullptr && symbol->begin == one.address - bias_) enter(one.address);
    }
  }

  /// The kernel restarts such a sequence, as in tcmalloc, only if the thread is preempted at its own addresses.
  void pin_restartable_sequences() {
    struct Sequence {
      std::uint64_t version_and_flags, start, size, abort;
    };
    const symbols::Extent table = binary_.section("__rseq_cs");
    const std::size_t count = std::min(table.size, largest_function) / sizeof(Sequence);
    for (const Sequence& sequence : process_.get<Sequence>(bias_ + table.address, count)) {
      enter(sequence.abort);
      if (!is_own(sequence.start)) continue;
      for (Instruction& one : body_.instructions) one.is_movable &= one.address - sequence.start >= sequence.size;
    }
  }

  const Definition& function_;
  const symbols::Binary& binary_;
  std::uint64_t bias_;
  const Process& process_;
  const Index& index_ = index_of(function_.in.module);
  const std::vector<std::uint64_t>& starts_ = index_.starts;
  symbols::Extent cold_;
  bool takes_labels_ = false;
  Body body_;
};

}  // namespace

std::optional<std::size_t> Body::index_of(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(instructions, address, {}, &Instruction::address);
  if (found == instructions.end() || found->address != address) return std::nullopt;
  return found - instructions.begin();
}

std::vector<symbols::Extent> Body::loops() const {
  std::vector<symbols::Extent> all;
  for (const Instruction& head : instructions) {
    if (head.sources.empty() || instructions[head.sources.back()].address < head.address) continue;
    // A jump back to a shared ending is no loop.
    const std::size_t first = &head - instructions.data();
    std::uint64_t reach = head.address;
    for (std::size_t i = first; i < head.sources.back() && instructions[i].address <= reach; ++i) {
      const Instruction& one = instructions[i];
      if (one.falls_through() || one.flow == Flow::indirect_jump) reach = std::max(reach, one.end());
      if ((one.flow == Flow::jump || one.flow == Flow::branch) && index_of(one.target))
        reach = std::max(reach, one.target);
    }
    const Instruction& last = instructions[head.sources.back()];
    if (reach >= last.address) all.push_back({head.address, last.end() - head.address});
  }
  return all;
}

std::uint64_t find_callee(const Process& process, std::uint64_t return_address) {
  const auto at = [&](std::uint64_t address) {
    return decode(process.read(address, 16), address).value_or(Instruction());
  };
  if (const Instruction call = at(return_address - 6); call.flow == Flow::indirect_call && call.distance_at != 0)
    return process.get<std::uint64_t>(call.target);
  const Instruction call = at(return_address - 5);
  if (call.flow != Flow::call) return 0;
  for (const Instruction& jump : {at(call.target), at(call.target + 4)}) {  // A stub may start with endbr64.
    if (jump.flow == Flow::indirect_jump && jump.distance_at != 0) return process.get<std::uint64_t>(jump.target);
  }
  return call.target;
}

Body read_body(const Definition& function, const Process& process) { return Reader(function, process).read(); }

}  // namespace culprit::live
