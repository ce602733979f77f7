#include "symbols/unwinder.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstring>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/flat_map.hpp"

namespace culprit::symbols {
namespace {

using Expression = std::vector<Dwarf_Op>;

/// How to find the caller's registers at one address.
struct Rule {
  Expression frame_address;
  std::vector<std::pair<unsigned, Expression>> saved;
  bool is_signal = false;
  bool is_outermost = false;
};

/// Nearly every rule only adds an offset to a register, and finds the saved registers at offsets from that address.
struct PlainRule {
  static constexpr std::size_t most_saved = 7;
  std::int32_t offset = 0;
  std::uint8_t base = 0;
  std::uint8_t count = 0;
  bool is_plain = false;
  std::array<std::uint8_t, most_saved> numbers{};
  std::array<std::int16_t, most_saved> places{};
};

PlainRule simplify(const std::optional<Rule>& rule) {
  if (!rule || rule->is_signal || rule->is_outermost || rule->frame_address.size() != 1 ||
      rule->saved.size() > PlainRule::most_saved)
    return {};
  const Dwarf_Op& frame = rule->frame_address.front();
  PlainRule plain{static_cast<std::int32_t>(frame.number2), static_cast<std::uint8_t>(frame.number)};
  if (frame.atom != DW_OP_bregx || frame.number > wire::program_counter ||
      plain.offset != static_cast<std::int64_t>(frame.number2))
    return {};
  for (const auto& [number, expression] : rule->saved) {
    // libdw gives the caller's stack pointer as the frame's address, which it is in any case.
    if (number == wire::stack_pointer && expression.size() == 2 && expression[0].atom == DW_OP_call_frame_cfa &&
        expression[1].atom == DW_OP_stack_value)
      continue;
    const auto place = static_cast<std::int16_t>(expression.back().number);
    if (expression.size() != 2 || expression[0].atom != DW_OP_call_frame_cfa ||
        expression[1].atom != DW_OP_plus_uconst || place != static_cast<std::int64_t>(expression[1].number))
      return {};
    plain.numbers[plain.count] = static_cast<std::uint8_t>(number);
    plain.places[plain.count++] = place;
  }
  plain.is_plain = true;
  return plain;
}

Step step_plainly(const PlainRule& rule, Snapshot& snapshot) {
  wire::Registers& registers = snapshot.registers;
  const std::uint64_t frame = registers[rule.base] + rule.offset;
  if (frame < registers[wire::stack_pointer]) return Step::lost;
  // The return address has the highest number, and nothing may change if it cannot be read.
  for (std::size_t i = rule.count; i-- > 0;) {
    if (!snapshot.read(frame + rule.places[i], registers[rule.numbers[i]]) && rule.numbers[i] == wire::program_counter)
      return Step::lost;
  }
  registers[wire::stack_pointer] = frame;
  return Step::caller;
}

std::optional<std::uint64_t> combine(unsigned operation, std::uint64_t a, std::uint64_t b) {
  switch (operation) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_shl: return a << b % 64;
    case DW_OP_ge: return static_cast<std::int64_t>(a) >= static_cast<std::int64_t>(b) ? 1 : 0;
    default: return std::nullopt;
  }
}

/// The value that an operation without operands pushes, if it is one.
std::optional<std::uint64_t> operand(const Dwarf_Op& op, const wire::Registers& registers, std::uint64_t frame) {
  const auto plus = [&](std::uint64_t number, std::uint64_t offset) {
    return number < registers.size() ? std::optional(registers[number] + offset) : std::nullopt;
  };
  if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) return op.atom - DW_OP_lit0;
  if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) return op.number;
  if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) return plus(op.atom - DW_OP_breg0, op.number);
  if (op.atom == DW_OP_bregx) return plus(op.number, op.number2);
  if (op.atom == DW_OP_regx) return plus(op.number, 0);
  if (op.atom == DW_OP_call_frame_cfa) return frame;
  return std::nullopt;
}

/// Covers what compilers, linkers (for PLT stubs) and glibc (for signal frames) write.
std::optional<std::uint64_t> evaluate(const Expression& expression, const Snapshot& snapshot, std::uint64_t frame) {
  // Nearly every rule is one of these two.
  if (expression.size() == 1) return operand(expression[0], snapshot.registers, frame);
  if (expression.size() == 2 && expression[0].atom == DW_OP_call_frame_cfa && expression[1].atom == DW_OP_plus_uconst) {
    return frame + expression[1].number;
  }
  std::array<std::uint64_t, 8> stack{};
  std::size_t depth = 0;
  for (const Dwarf_Op& op : expression) {
    if (const auto value = operand(op, snapshot.registers, frame)) {
      if (depth == stack.size()) return std::nullopt;
      stack[depth++] = *value;
      continue;
    }
    if (depth == 0) return std::nullopt;
    std::uint64_t& top = stack[depth - 1];
    if (op.atom == DW_OP_plus_uconst) {
      top += op.number;
    } else if (op.atom == DW_OP_deref) {
      if (!snapshot.read(top, top)) return std::nullopt;
    } else if (op.atom != DW_OP_stack_value) {
      const auto result = depth >= 2 ? combine(op.atom, stack[depth - 2], top) : std::nullopt;
      if (!result) return std::nullopt;
      stack[--depth - 1] = *result;
    }
  }
  return depth > 0 ? std::optional(stack[depth - 1]) : std::nullopt;
}

std::optional<Rule> look_up(Dwarf_CFI* tables, std::uint64_t address) {
  Dwarf_Frame* found = nullptr;
  if (tables == nullptr || dwarf_cfi_addrframe(tables, address, &found) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, &std::free);
  Rule rule;
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(found, &ops, &count) != 0) return std::nullopt;
  rule.frame_address.assign(ops, ops + count);
  dwarf_frame_info(found, nullptr, nullptr, &rule.is_signal);
  for (unsigned number = 0; number <= wire::program_counter; ++number) {
    std::array<Dwarf_Op, 3> scratch;
    if (dwarf_frame_register(found, static_cast<int>(number), scratch.data(), &ops, &count) != 0) continue;
    if (count > 0) rule.saved.emplace_back(number, Expression(ops, ops + count));
    if (count == 0 && number == wire::program_counter) rule.is_outermost = true;
  }
  return rule;
}

}  // namespace

bool Snapshot::read(std::uint64_t address, std::uint64_t& word) const {
  const std::uint64_t offset = address - stack_address;
  if (offset >= stack.size() || stack.size() - offset < sizeof word) return false;
  std::memcpy(&word, stack.data() + offset, sizeof word);
  return true;
}

struct Unwinder::State {
  ElfHandle elf;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> tables{dwarf_getcfi_elf(elf.get()), dwarf_cfi_end};
  FlatMap<std::uint64_t, PlainRule> plain_rules;
  std::unordered_map<std::uint64_t, std::optional<Rule>> other_rules;
};

Unwinder::Unwinder(const Binary& binary) : state_(new State{binary.elf()}) {}
Unwinder::~Unwinder() = default;

Step Unwinder::step(std::uint64_t address, Snapshot& snapshot) {
  auto plain = state_->plain_rules.find(address);
  if (plain == state_->plain_rules.end()) {
    std::optional<Rule> found = look_up(state_->tables.get(), address);
    plain = state_->plain_rules.emplace(address, simplify(found)).first;
    if (!plain->second.is_plain) state_->other_rules[address] = std::move(found);
  }
  if (plain->second.is_plain) return step_plainly(plain->second, snapshot);
  const std::optional<Rule>& rule = state_->other_rules[address];
  if (!rule) return step_by_frame_pointer(snapshot);
  if (rule->is_outermost) return Step::outermost;

  const auto frame = evaluate(rule->frame_address, snapshot, 0);
  if (!frame || (*frame < snapshot.registers[wire::stack_pointer] && !rule->is_signal)) return Step::lost;
  wire::Registers caller = snapshot.registers;
  caller[wire::stack_pointer] = *frame;
  for (const auto& [number, expression] : rule->saved) {
    auto value = evaluate(expression, snapshot, *frame);
    const unsigned last = expression.back().atom;
    // An epilogue has restored a register while its rule still points below the stack, so that is no failure.
    if (value && (last == DW_OP_stack_value || last == DW_OP_regx || snapshot.read(*value, *value))) {
      caller[number] = *value;
    } else if (number == wire::program_counter) {
      return Step::lost;
    }
  }
  snapshot.registers = caller;
  return rule->is_signal ? Step::interrupted : Step::caller;
}

Step step_by_frame_pointer(Snapshot& snapshot) {
  wire::Registers& registers = snapshot.registers;
  const std::uint64_t frame = registers[wire::frame_pointer];
  if (frame < registers[wire::stack_pointer] || !snapshot.read(frame + 8, registers[wire::program_counter]) ||
      !snapshot.read(frame, registers[wire::frame_pointer])) {
    return Step::lost;
  }
  registers[wire::stack_pointer] = frame + 16;
  return Step::caller;
}

}  // namespace culprit::symbols
