#include "record/namer.hpp"

#include "base/text.hpp"
#include "record/blocks.hpp"

namespace culprit::record {
namespace {

constexpr std::size_t largest_source = 16U << 20U;
constexpr std::size_t longest_line = 160;

std::vector<std::string> read_lines(const std::string& file) {
  const std::string content = read_file(file, largest_source).value_or("");
  std::vector<std::string> lines;
  for (const std::string_view line : lines_of(content)) lines.push_back(shorten(trim(line), longest_line));
  return lines;
}

}  // namespace

void Namer::ask(std::uint32_t module, std::uint64_t address, bool is_data) {
  const Module* found = modules_.find(module);
  if (found != nullptr && found->binary && asked_.emplace(module, address).second) {
    questions_.push_back({module, found->binary, address, is_data});
  }
}

void Namer::ask(const wire::Rows& rows) {
  for (const wire::SymbolRow& row : rows.symbols) asked_.emplace(row.module, row.address);
  for (const wire::VariableRow& row : rows.variables) asked_.emplace(row.module, row.address);
  for (const wire::StackRow& row : rows.stacks) ask(row.module, row.address, false);
  for (const wire::ObjectRow& row : rows.objects) ask(row.module, row.address, true);
}

void Namer::collect(wire::Rows& rows, bool wait) {
  if (working_.valid()) {
    if (!wait && working_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    append_rows(rows, working_.get());
  }
  if (questions_.empty()) return;
  auto work = [this, questions = std::exchange(questions_, {})] { return answer(questions); };
  if (wait) return append_rows(rows, work());
  working_ = std::async(std::launch::async | std::launch::deferred, std::move(work));
}

std::string Namer::source_line(const std::string& file, int line) {
  if (line <= 0 || starts_with_any(file, {"/usr/include/", "/usr/lib/", "/rustc/"})) return {};
  const auto [entry, is_new] = sources_.try_emplace(file);
  if (is_new) entry->second = read_lines(file);
  return line <= std::ssize(entry->second) ? entry->second[line - 1] : "";
}

wire::Rows Namer::answer(const std::vector<Question>& questions) {
  wire::Rows rows;
  for (const Question& question : questions) {
    const bool with_lines = symbols::purpose_of(question.binary->path()) == symbols::Purpose::program;
    symbols::Symbolizer& names = symbolizers_.try_emplace(question.module, question.binary, with_lines).first->second;
    if (question.is_data) {
      rows.variables.push_back({question.module, question.address, names.variable_at(question.address)});
      continue;
    }
    for (const symbols::SourceFrame& frame : names.frames_at(question.address)) {
      rows.symbols.push_back({question.module, question.address, frame.function, frame.file,
                              static_cast<std::uint32_t>(frame.line), static_cast<std::uint32_t>(frame.column),
                              source_line(frame.file, frame.line)});
    }
  }
  return rows;
}

}  // namespace culprit::record
