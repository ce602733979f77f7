#include "record/memory/access_filter.hpp"

#include <sys/uio.h>

#include <algorithm>

#include "base/text.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {
namespace {

constexpr std::size_t most_lines = 1U << 16U;
constexpr std::size_t most_waiting = 64;
constexpr std::ptrdiff_t dropped_at_once = 4;
/// Uses of a line that are further apart have nothing to do with one another.
constexpr Ns longest_memory = 100 * millisecond;
constexpr unsigned region_bits = 21;
constexpr std::int64_t pages_in_region = 512;
/// Most addresses are sampled only once or twice, and are not worth decoding.
constexpr int samples_worth_decoding = 3;
/// A runtime reuses the addresses of its code, so what was decoded there is kept only for this long.
constexpr Ns generated_code_life = 2 * second;

bool is_in_user_space(std::uint64_t address) { return address >= 4096 && address >> 47U == 0; }

std::string read_from_process(std::uint32_t process, std::uint64_t address, std::size_t count) {
  std::string bytes(count, '\0');
  const iovec to{bytes.data(), count};
  const iovec from{reinterpret_cast<void*>(address), count};  // NOLINT(performance-no-int-to-ptr)
  bytes.resize(std::max<ssize_t>(process_vm_readv(static_cast<pid_t>(process), &to, 1, &from, 1, 0), 0));
  return bytes;
}

}  // namespace

void AccessFilter::add(const wire::SampleRow& sample, const StackTable::Frame& leaf, const wire::Registers& registers,
                       std::uint32_t core) {
  const bool is_fault = sample.kind == wire::SampleKind::faults;
  // What a runtime shares is its synchronisation, which is explained as waiting.
  if (leaf.module == nullptr ||
      (!is_fault && (sample.kind != wire::SampleKind::running || !uses_programs_memory(leaf))))
    return;
  Place& place =
      places_[leaf.address ^ std::uint64_t{leaf.module->id} << 44U ^ (is_fault ? std::uint64_t{1} << 63U : 0)];
  if (++place.samples == (is_fault ? 1 : samples_worth_decoding)) {
    const symbols::Binary& binary = *leaf.module->binary;
    place.operands = is_fault
                         ? symbols::operands_at(binary, leaf.address)
                         : symbols::operands_near(std::bind_front(&symbols::Binary::bytes_at, &binary), leaf.address);
  }
  wire::AccessRow row{
      sample.time_ns, sample.process, sample.thread, sample.stack, sample.weight, 0, 0, wire::faults, core};
  if (place.operands.empty()) return;
  const std::uint64_t bias = registers[wire::program_counter] - leaf.address;
  if (is_fault) {
    for (const symbols::Operand& operand : place.operands) {
      if (row.object == 0 || operand.writes) row.object = operand.address(registers, bias);
    }
    if (is_in_user_space(row.object)) add_fault(row);
    return;
  }
  row.stack = stacks_.callers();
  add_operands({row, leaf.module->id, 0}, place.operands, registers, bias);
}

bool AccessFilter::uses_programs_memory(const StackTable::Frame& leaf) {
  if (leaf.module->purpose == symbols::Purpose::program) return true;
  if (!base_name(leaf.module->binary->path()).starts_with("libc.")) return false;
  const auto [entry, is_new] = generators_.try_emplace(leaf.module->id);
  if (is_new) {
    symbols::Symbolizer libc(leaf.module->binary, false);
    for (const char* name : {"rand_r", "erand48_r", "nrand48_r", "jrand48_r", "__drand48_iterate"}) {
      for (const auto& symbol : libc.named(name, true))
        entry->second.push_back({symbol.begin, symbol.end - symbol.begin});
    }
  }
  return std::ranges::any_of(entry->second, [&](const symbols::Extent& one) { return one.holds(leaf.address); });
}

void AccessFilter::add_generated(const wire::SampleRow& sample, const wire::Registers& registers, std::uint32_t core) {
  if (sample.kind != wire::SampleKind::running) return;
  if (sample.time_ns - generated_since_ns_ > generated_code_life) {
    generated_places_.clear();
    generated_since_ns_ = sample.time_ns;
  }
  const std::uint64_t address = registers[wire::program_counter];
  Place& place = generated_places_[address ^ std::uint64_t{sample.process} << 42U];
  if (++place.samples == samples_worth_decoding)
    place.operands = symbols::operands_near(std::bind_front(read_from_process, sample.process), address);
  const wire::AccessRow row{sample.time_ns, sample.process, sample.thread, sample.stack, sample.weight, 0, 0, 0, core};
  add_operands({row, 0, 0}, place.operands, registers, 0);
}

void AccessFilter::add_operands(Seen seen, const std::vector<symbols::Operand>& operands,
                                const wire::Registers& registers, std::uint64_t bias) {
  wire::AccessRow& row = seen.row;
  const Ns weight = row.weight;
  const symbols::Operand* stalled = find_stalled(row.process, operands, registers, bias);
  for (const symbols::Operand& operand : operands) {
    row.object = operand.address(registers, bias);
    if (!is_in_user_space(row.object)) continue;
    std::tie(row.size, row.weight) = std::pair(operand.size, &operand == stalled ? weight : 0);
    row.flags = (operand.reads ? wire::reads : 0) | (operand.writes ? wire::writes : 0) |
                (operand.is_atomic ? wire::is_atomic : 0);
    seen.instruction = operand.instruction;
    add_access(seen);
  }
}

std::uint64_t AccessFilter::line_of(std::uint32_t process, std::uint64_t address) {
  const std::uint64_t identity = spaces_.identify_known(process, address);
  return identity / wire::line_bytes ^ ((identity & wire::global_object) != 0 ? 0 : std::uint64_t{process} << 41U);
}

/// Stores leave a core in order, so one to a contended line also holds up those to the rest of its object.
const symbols::Operand* AccessFilter::find_stalled(std::uint32_t process, const std::vector<symbols::Operand>& operands,
                                                   const wire::Registers& registers, std::uint64_t bias) {
  const auto is_contended = [&](const symbols::Operand& operand) {
    const auto line = lines_.find(line_of(process, operand.address(registers, bias)));
    return line != lines_.end() && line->second.is_contended;
  };
  const auto sampled = std::ranges::find_if(operands, &symbols::Operand::stalls);
  if (sampled == operands.end()) return nullptr;
  if (!sampled->writes || sampled->is_atomic || sampled->index >= 0 || is_contended(*sampled)) return &*sampled;
  const auto other = std::ranges::find_if(operands, [&](const symbols::Operand& operand) {
    return operand.writes && operand.base == sampled->base && operand.index < 0 && is_contended(operand);
  });
  return other != operands.end() ? &*other : &*sampled;
}

void AccessFilter::add_fault(wire::AccessRow row) {
  if (faults_.size() > most_lines) faults_.clear();
  std::int64_t& before = faults_[row.object >> region_bits ^ std::uint64_t{row.process} << 32U];
  const Owners::Block* block = owners_.block_at(row.process, row.object, row.time_ns);
  // A timer's sample stands for the faults of a long stretch, which were not all here.
  if (before > pages_in_region + 1 || (block != nullptr && block->replaces_another)) row.flags |= wire::faults_again;
  before += std::min(row.weight, pages_in_region);
  keep(row);
}

void AccessFilter::add_access(const Seen& seen) {
  const wire::AccessRow& row = seen.row;
  if (lines_.size() > most_lines)
    std::erase_if(lines_, [&](const auto& entry) {
      return !entry.second.is_contended || entry.second.seen_ns < row.time_ns - longest_memory;
    });
  Line& line = lines_[line_of(row.process, row.object)];
  if (row.time_ns - line.seen_ns > longest_memory) line = {};
  line.seen_ns = std::max(line.seen_ns, row.time_ns);
  const auto conflicts = [&](const Seen& other) {
    return other.row.thread != row.thread && ((other.row.flags | row.flags) & wire::writes) != 0;
  };
  if (line.is_contended || std::ranges::any_of(line.waiting, conflicts)) {
    line.is_contended = true;
    for (const Seen& earlier : std::exchange(line.waiting, {})) keep(earlier);
    return keep(seen);
  }
  // One core's samples are read before the next one's, so enough must wait for those.
  if (line.waiting.size() == most_waiting)
    line.waiting.erase(line.waiting.begin(), line.waiting.begin() + dropped_at_once);
  line.waiting.push_back(seen);
}

void AccessFilter::keep(Seen seen) {
  if (seen.module != 0) seen.row.stack = stacks_.push(seen.row.stack, seen.module, seen.instruction);
  keep(seen.row);
}

void AccessFilter::keep(wire::AccessRow row) {
  const Owners::Block* block = owners_.block_at(row.process, row.object, row.time_ns);
  // A child has what its parent had allocated.
  if (const auto [parent, forked_ns] = spaces_.parent_of(row.process); block == nullptr && parent != 0)
    block = owners_.block_at(parent, row.object, forked_ns);
  if (block != nullptr) {
    std::tie(row.owner, row.offset, row.block_bytes) =
        std::tuple(block->stack, row.object - block->record.address, block->record.size);
  } else if ((row.flags & wire::faults) == 0) {
    owners_.ask_about_frame(row.process, row.object, row.time_ns);
  }
  if ((row.flags & wire::faults) != 0) row.object = row.owner != 0 ? 0 : row.object;
  if ((row.flags & wire::faults) == 0) contended_ += row.weight;
  row.object = enrol_(row.process, row.object, row.time_ns);
  rows_.accesses.push_back(row);
}

}  // namespace culprit::record
