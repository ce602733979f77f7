#include "record/namer.hpp"

#include <sys/stat.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "record/blocks.hpp"
#include "record/while_loops.hpp"
#include "wire/cpython/layout.hpp"

namespace culprit::record {
namespace {

constexpr std::size_t largest_source = 16U << 20U;
constexpr std::size_t longest_line = 160;

}  // namespace

bool needs_lines(std::string_view path) {
  return symbols::purpose_of(path) == symbols::Purpose::program && !wire::cpython::is_interpreter(base_name(path));
}

Namer::SourceFile Namer::read_source(const std::string& file) {
  const std::string content = read_file(file, largest_source).value_or("");
  SourceFile source;
  const std::vector<std::string_view> lines = lines_of(content);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    source.lines.push_back(shorten(trim(lines[i]), longest_line));
    source.is_whole_loop.push_back(is_whole_while_loop(lines, i));
  }
  // After reading, so that an edit in between is not missed.
  if (struct stat status{}; !content.empty() && stat(file.c_str(), &status) == 0)
    source.modified_ns = status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec;
  return source;
}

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
  for (wire::SymbolRow& row : rows.symbols) {
    const Module* module = modules_.find(row.module);
    if (module != nullptr && module->is_managed) quote(row, started_ns_, scripts_);
  }
  if (working_.valid()) {
    if (!wait && working_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    append_rows(rows, working_.get());
  }
  if (questions_.empty()) return;
  auto work = [this, questions = std::exchange(questions_, {})] { return answer(questions); };
  if (wait) return append_rows(rows, work());
  working_ = std::async(std::launch::async | std::launch::deferred, std::move(work));
}

/// In a file that was edited after the build, that line number may now stand for any other line.
void Namer::quote(wire::SymbolRow& row, std::int64_t built_ns, std::map<std::string, SourceFile>& sources) {
  if (row.line == 0 || starts_with_any(row.file, {"/usr/include/", "/usr/lib/", "/rustc/"}) ||
      contains(row.file, "/lib/python3"))
    return;
  const auto [entry, is_new] = sources.try_emplace(row.file);
  if (is_new) entry->second = read_source(row.file);
  const SourceFile& source = entry->second;
  if (source.modified_ns > built_ns) {
    row.line |= source_is_newer;
  } else if (row.line <= source.lines.size()) {
    row.source = source.lines[row.line - 1];
    if (source.is_whole_loop[row.line - 1]) row.line |= line_is_whole_loop;
  }
}

wire::Rows Namer::answer(const std::vector<Question>& questions) {
  wire::Rows rows;
  for (const Question& question : questions) {
    const bool with_lines = needs_lines(question.binary->path());
    symbols::Symbolizer& names = symbolizers_.try_emplace(question.module, question.binary, with_lines).first->second;
    if (question.is_data) {
      rows.variables.push_back({question.module, question.address, names.variable_at(question.address)});
      continue;
    }
    for (const symbols::SourceFrame& frame : names.frames_at(question.address)) {
      rows.symbols.push_back({question.module, question.address, frame.function, frame.file,
                              static_cast<std::uint32_t>(std::max(frame.line, 0)),
                              static_cast<std::uint32_t>(frame.column)});
      quote(rows.symbols.back(), question.binary->modified_ns(), sources_);
    }
  }
  return rows;
}

}  // namespace culprit::record
