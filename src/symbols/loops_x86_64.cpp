#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "symbols/instruction_x86_64.hpp"
#include "symbols/loops.hpp"

namespace culprit::symbols {
namespace {

/// In instructions. A compiler may unroll a spin wait eight times.
constexpr std::size_t longest_spin_loop = 40;
/// A lock that has been seen free is taken within this many.
constexpr std::size_t furthest_swap = 10;

/// A register, or memory by its base register and displacement.
using Place = std::pair<ZydisRegister, std::optional<std::int64_t>>;

bool uses_vectors_or_floats(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands(), [](const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return false;
    const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
    return kind >= ZYDIS_REGCLASS_X87 && kind <= ZYDIS_REGCLASS_ZMM;
  });
}

/// The instructions from an address on.
struct CodePath {
  std::vector<Instruction> path;
  bool is_loop = false;  ///< They lead back to it.
  bool is_long = false;  ///< They go on for longer than any spin loop does.
};

/// With `turns_off`, the first conditional branch goes the other way.
CodePath walk_from(const Binary& binary, std::uint64_t address, bool turns_off = false) {
  constexpr std::uint64_t reach = 128;
  const std::uint64_t first = address - (binary.bytes_at(address - reach, 1).empty() ? 0 : reach);
  const std::string code = binary.bytes_at(first, 2 * reach + ZYDIS_MAX_INSTRUCTION_LENGTH);
  CodePath walk;
  for (std::uint64_t at = address; !walk.is_loop && !walk.is_long && at - first < code.size();) {
    const std::optional<Instruction> found = Instruction::decode(std::string_view(code).substr(at - first), at);
    if (!found || found->is(ZYDIS_CATEGORY_RET)) break;
    const Instruction& next = walk.path.emplace_back(*found);
    ZyanU64 target = 0;
    const bool always = next.is(ZYDIS_CATEGORY_UNCOND_BR);
    const bool jumps = (always || next.is(ZYDIS_CATEGORY_COND_BR)) &&
                       next.all_operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                       ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.decoded, next.all_operands.data(), at, &target));
    if (always && !jumps) break;
    const bool is_turned = jumps && !always && std::exchange(turns_off, false);
    at = jumps && (always || (target <= at) != is_turned) ? target : next.end();
    walk.is_loop = at == address;
    walk.is_long = !walk.is_loop && (walk.path.size() == longest_spin_loop || at - first >= 2 * reach);
  }
  return walk;
}

/// Compilers write a memory fence as "lock or $0, (%rsp)".
bool is_fence(const Instruction& instruction) {
  const ZydisDecodedOperand& amount = instruction.all_operands[1];
  return (instruction.decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 &&
         (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_OR || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ADD) &&
         amount.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && amount.imm.value.u == 0;
}

Place place_of(const Instruction& instruction, const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return {whole(operand.reg.value), std::nullopt};
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
  return {operand.mem.base, (operand.mem.base == ZYDIS_REGISTER_RIP ? instruction.end() : 0) + operand.mem.disp.value};
}

/// Records where the instruction's results come from.
void trace_values(const Instruction& instruction, std::map<Place, std::set<Place>>& origins) {
  if (is_fence(instruction)) return;
  const bool swaps =
      instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XCHG || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CMPXCHG;
  // "xor %eax, %eax" only clears its register.
  const auto& [first, second] = std::tie(instruction.all_operands[0], instruction.all_operands[1]);
  if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XOR && first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
      second.type == ZYDIS_OPERAND_TYPE_REGISTER && first.reg.value == second.reg.value)
    return origins[place_of(instruction, first)].clear();
  std::set<Place> sources;
  std::vector<Place> results;
  const auto read = [&](const Place& place) {
    const auto known = origins.find(place);
    if (known == origins.end()) {
      sources.insert(place);
    } else {
      sources.insert(known->second.begin(), known->second.end());
    }
  };
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    const Place place = place_of(instruction, operand);
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      read({whole(operand.mem.base), std::nullopt});
      read({whole(operand.mem.index), std::nullopt});
    }
    const bool is_data = place.second ? !swaps : ZydisRegisterGetClass(place.first) == ZYDIS_REGCLASS_GPR64;
    if (is_data && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) read(place);
    if (is_data && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) results.push_back(place);
  }
  for (const Place& result : results) origins[result] = sources;
}

/// The values in the loop that depend on their own earlier values, as a counter, a sum or a chased pointer does.
std::set<Place> progress_in(const std::vector<Instruction>& loop) {
  std::map<Place, std::set<Place>> origins;
  std::set<Place> changing;
  for (int round = 0; round < 4; ++round) {
    for (const Instruction& instruction : loop) trace_values(instruction, origins);
    for (const auto& [place, sources] : origins) {
      if (sources.contains(place)) changing.insert(place);
    }
  }
  return changing;
}

/// A sample holds the stack above its pointer. It does not see a leaf function's locals, which are below, or the heap.
bool is_unsampled(const Place& place) {
  const bool is_on_stack = place.first == ZYDIS_REGISTER_RBP || place.first == ZYDIS_REGISTER_RSP;
  return place.second && (!is_on_stack || *place.second < 0);
}

bool reads_shared_memory(const Instruction& instruction) {
  return instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP &&
         std::ranges::any_of(instruction.operands(), [](const ZydisDecodedOperand& operand) {
           return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base != ZYDIS_REGISTER_RSP &&
                  (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
         });
}

bool swaps_memory(const Instruction& instruction) {
  const ZydisMnemonic name = instruction.decoded.mnemonic;
  return (name == ZYDIS_MNEMONIC_XCHG || name == ZYDIS_MNEMONIC_CMPXCHG || name == ZYDIS_MNEMONIC_BTS) &&
         reads_shared_memory(instruction);
}

/// Whether a way out of the loop soon swaps a word and tests the outcome, as a lock that is first only read does.
bool leads_to_swap(const Binary& binary, const std::vector<Instruction>& loop) {
  constexpr std::size_t furthest_test = 4;
  const auto is_branch = [](const Instruction& one) { return one.is(ZYDIS_CATEGORY_COND_BR); };
  const auto is_call = [](const Instruction& one) { return one.is(ZYDIS_CATEGORY_CALL); };
  for (const Instruction& branch : loop | std::views::filter(is_branch)) {
    ZyanU64 target = 0;
    ZydisCalcAbsoluteAddress(&branch.decoded, branch.all_operands.data(), branch.address, &target);
    for (const std::uint64_t exit : {std::uint64_t{target}, branch.end()}) {
      const std::vector<Instruction> path = walk_from(binary, exit).path;
      const auto swap = std::ranges::find_if(path, swaps_memory);
      if (swap < std::ranges::find_if(path, is_call) && swap - path.begin() < std::ptrdiff_t{furthest_swap} &&
          std::ranges::any_of(std::ranges::subrange(swap, path.end()) | std::views::take(furthest_test), is_branch))
        return true;
    }
  }
  return false;
}

/// Whether the loop compares with what an atomic addition before it has returned. A barrier compares that only once.
bool awaits_ticket(const Binary& binary, std::vector<Instruction> loop) {
  constexpr std::uint64_t reach = 96;
  const std::uint64_t head = std::ranges::min(loop, {}, &Instruction::address).address;
  const std::string code = binary.bytes_at(head - reach, 2 * reach);
  for (std::size_t start = code.rfind('\xF0', reach); start != std::string::npos && start > 0;
       start = code.rfind('\xF0', start - 1)) {
    auto one = Instruction::decode(std::string_view(code).substr(start), head - reach + start);
    if (!one || one->decoded.mnemonic != ZYDIS_MNEMONIC_XADD) continue;
    // Nothing else has this place, so it marks all that comes from the ticket.
    const Place ticket{ZYDIS_REGISTER_NONE, -1};
    std::map<Place, std::set<Place>> origins{{{whole(one->all_operands[1].reg.value), std::nullopt}, {ticket}}};
    const auto decode_next = [&] {
      return Instruction::decode(std::string_view(code).substr(one->end() - head + reach), one->end());
    };
    for (one = decode_next(); one && one->address < head; one = decode_next()) {
      trace_values(*one, origins);
      // A barrier that counts on works out its goal from the ticket.
      if (one->is(ZYDIS_CATEGORY_BINARY) && one->decoded.mnemonic != ZYDIS_MNEMONIC_CMP) return false;
    }
    std::ranges::sort(loop, {}, &Instruction::address);
    return std::ranges::any_of(loop, [&](const Instruction& test) {
      trace_values(test, origins);
      return test.decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
             std::ranges::any_of(test.operands(), [&](const ZydisDecodedOperand& operand) {
               return origins[place_of(test, operand)].contains(ticket);
             });
    });
  }
  return false;
}

bool has_pause(const std::vector<Instruction>& path) {
  return std::ranges::any_of(path, [](const Instruction& one) { return one.decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE; });
}

/// A compiler may put a loop's pause out of line, or its way out before it.
CodePath loop_at(const Binary& binary, std::uint64_t address) {
  CodePath usual = walk_from(binary, address);
  if (usual.is_loop) return usual;
  CodePath other = walk_from(binary, address, true);
  return other.is_loop && has_pause(other.path) ? other : usual;
}

/// The register in which a swap has left the word's old value.
const ZydisDecodedOperand* outcome_of(const Instruction& swap) {
  if (!swaps_memory(swap) || swap.decoded.mnemonic == ZYDIS_MNEMONIC_BTS) return nullptr;
  const auto found = std::ranges::find_if(swap.operands(), [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  });
  return found != swap.operands().end() ? &*found : nullptr;
}

/// Looks for a way through the branches and back to an address, on which nothing is written and nothing counts on. Only
/// another thread can end such a loop, as when it adds up the flags of a team again and again.
class StandstillSearch {
 public:
  explicit StandstillSearch(const Binary& binary) : binary_(binary) {}

  bool finds_from(std::uint64_t at) {
    if (!path_.empty() && at == path_.front().address)
      return progress_in(path_).empty() && std::ranges::any_of(path_, reads_shared_memory);
    if (--steps_left_ < 0 || path_.size() == longest_spin_loop ||
        std::ranges::count(path_, at, &Instruction::address) > 0)
      return false;
    const auto one = Instruction::decode(binary_.bytes_at(at, ZYDIS_MAX_INSTRUCTION_LENGTH), at);
    if (!one || has_effect(*one)) return false;
    path_.push_back(*one);
    const ZydisDecodedOperand& operand = one->all_operands[0];
    ZyanU64 target = 0;
    const bool jumps = operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0 &&
                       ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&one->decoded, &operand, at, &target));
    const bool is_found =
        (jumps && finds_from(target)) || (!one->is(ZYDIS_CATEGORY_UNCOND_BR) && finds_from(one->end()));
    path_.pop_back();
    return is_found;
  }

 private:
  static bool has_effect(const Instruction& one) {
    const auto writes_memory = [](const ZydisDecodedOperand& operand) {
      return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    };
    return uses_vectors_or_floats(one) || one.is(ZYDIS_CATEGORY_RET) || one.is(ZYDIS_CATEGORY_SYSTEM) ||
           one.is(ZYDIS_CATEGORY_SYSCALL) || one.is(ZYDIS_CATEGORY_RDRAND) ||
           std::ranges::any_of(one.operands(), writes_memory);
  }

  const Binary& binary_;
  std::vector<Instruction> path_;
  int steps_left_ = 200;  ///< The launcher does this for every hot address.
};

LoopKind kind_of(const CodePath& code) {
  const auto& [path, is_loop, is_long] = code;
  if (std::ranges::any_of(path, uses_vectors_or_floats)) return LoopKind::computes;
  // A call or a system instruction may read a clock, and then the loop is a delay and no wait.
  const auto calls_out = [](const Instruction& i) {
    return i.is(ZYDIS_CATEGORY_CALL) || i.is(ZYDIS_CATEGORY_SYSTEM) || i.is(ZYDIS_CATEGORY_SYSCALL) ||
           i.is(ZYDIS_CATEGORY_RDRAND);
  };
  const std::set<Place> changing = progress_in(path);
  const bool progresses_unseen = std::ranges::any_of(changing, is_unsampled);
  const bool pauses = has_pause(path);
  const bool calls = std::ranges::any_of(path, calls_out);
  if (is_long && !calls && !pauses) return LoopKind::computes;
  if (!is_loop || calls) return progresses_unseen ? LoopKind::computes : LoopKind::unclear;
  if (pauses || changing.empty()) return LoopKind::spins;
  return progresses_unseen ? LoopKind::computes : LoopKind::unclear;
}

}  // namespace

Loop judge_loop(const Binary& binary, std::uint64_t address) {
  // The pause instruction is so slow that most samples of a loop that has one fall just after it.
  if (binary.bytes_at(address - 2, 2) == "\xF3\x90") return {LoopKind::spins};
  const CodePath code = loop_at(binary, address);
  const LoopKind kind = kind_of(code);
  if (kind != LoopKind::spins && StandstillSearch(binary).finds_from(address)) return {.kind = kind, .may_spin = true};
  if (kind != LoopKind::spins || std::ranges::none_of(code.path, swaps_memory)) return {kind};
  // A lock that is free is taken by the same instructions, so only a swap's outcome, or a standstill, shows a wait.
  const ZydisDecodedOperand* outcome = outcome_of(code.path.back());
  if (outcome == nullptr) return {LoopKind::unclear};
  return {kind, register_number(whole(outcome->reg.value)), ~std::uint64_t{0} >> (64U - outcome->size)};
}

SpinLoop describe_spin(const Binary& binary, std::uint64_t address) {
  const auto [path, is_loop, is_long] = loop_at(binary, address);
  const auto load = std::ranges::find_if(path, reads_shared_memory);
  // The way out of a loop that only reads a lock may lead back, to the swap before it.
  const bool turns_to_swap = std::ranges::any_of(path | std::views::take(furthest_swap), swaps_memory);
  if (!is_loop) return turns_to_swap && is_long ? SpinLoop{load->address, true} : SpinLoop();
  return {.load = load != path.end() ? load->address : 0,
          .takes_lock =
              std::ranges::any_of(path, swaps_memory) || leads_to_swap(binary, path) || awaits_ticket(binary, path)};
}

}  // namespace culprit::symbols
