#include "record/managed_stacks.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"
#include "wire/cpython/layout.hpp"

namespace culprit::record {

ManagedStacks::Part ManagedStacks::part_at(const wire::StackRow& frame) {
  const Module* module = modules_.find(frame.module);
  if (module == nullptr || !module->binary) return Part::other;
  const std::string_view name = base_name(module->binary->path());
  const bool is_interpreter = wire::cpython::is_interpreter(name);
  // An executable may have the interpreter linked in.
  if (!is_interpreter && contains(name, ".so")) return Part::other;
  const auto [entry, is_new] = evaluators_.try_emplace(frame.module);
  if (is_new) entry->second = symbols::Symbolizer(module->binary, false).named(wire::cpython::evaluator, true);
  const auto holds = [&](const auto& symbol) { return frame.address >= symbol.begin && frame.address < symbol.end; };
  if (std::ranges::any_of(entry->second, holds)) return Part::evaluator;
  return is_interpreter ? Part::interpreter : Part::other;
}

std::uint32_t ManagedStacks::merge(std::uint32_t native, wire::Language language, std::span<const std::uint64_t> keys) {
  const std::uint32_t module = modules_.of_language(language, rows_).id;
  std::vector<wire::StackRow> frames;  // Innermost first.
  const std::size_t all = keys.size();
  const auto take = [&](bool to_end) {
    for (bool is_entry = false; !keys.empty() && (to_end || !is_entry); keys = keys.subspan(1)) {
      frames.push_back({0, module, keys.front() & ~wire::entry_frame});
      is_entry = (keys.front() & wire::entry_frame) != 0;
    }
  };
  for (wire::StackRow frame; native != 0; native = frame.parent) {
    frame = stacks_.frame_of(native);
    if (frame.module == 0) break;
    const Part part = language == wire::Language::python ? part_at(frame) : Part::other;
    if (part == Part::evaluator) take(false);
    // Between Python frames, the interpreter's own say nothing. Outside them, only a host that embeds it does.
    const Module* owner = modules_.find(frame.module);
    const bool is_root = keys.empty() && (owner == nullptr || owner->purpose != symbols::Purpose::program);
    if ((part == Part::other && !is_root) || (part == Part::interpreter && keys.size() == all)) frames.push_back(frame);
  }
  take(true);
  std::uint32_t stack = 0;
  for (const wire::StackRow& frame : frames | std::views::reverse)
    stack = stacks_.push(stack, frame.module, frame.address);
  return stack;
}

void ManagedStacks::name(std::uint32_t process, const wire::FrameNameRecord& frame, std::string function,
                         std::string file) {
  // Before 3.9, Python keeps a script's path as it was given.
  if (std::error_code problem; frame.language == wire::Language::python && !starts_with_any(file, {"/", "<"})) {
    const Path whole = std::filesystem::canonical(Path(fmt::format("/proc/{}/cwd", process)) / file, problem);
    if (!problem) file = whole;
  }
  rows_.symbols.push_back({modules_.of_language(frame.language, rows_).id, frame.key, std::move(function),
                           std::move(file), static_cast<std::uint32_t>(std::max(frame.line, 0))});
}

}  // namespace culprit::record
