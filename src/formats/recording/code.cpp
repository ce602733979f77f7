// Stacks and their names.

#include <set>

#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "record/namer.hpp"
#include "symbols/known.hpp"
#include "symbols/purpose.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::formats {
namespace {

/// A C++ program may well have a namespace called core.
std::set<std::uint32_t> find_rust_modules(const wire::Rows& rows) {
  std::set<std::uint32_t> modules;
  for (const wire::SymbolRow& row : rows.symbols) {
    if (row.file.ends_with(".rs") || symbols::has_role(row.function, symbols::Role::shows_rust))
      modules.insert(row.module);
  }
  return modules;
}

bool is_culprits(std::string_view module, std::string_view function) {
  return module.starts_with("libculprit-runtime") && symbols::has_role(function, symbols::Role::culprits);
}

using Names = std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<const wire::SymbolRow*>>;

/// A stripped program's outlined functions have no names, but on a master each runs under the function that it is from.
std::map<std::string, std::string> find_outlined(const wire::Rows& rows, const Names& names) {
  std::vector<symbols::Purpose> purposes{symbols::Purpose::program};
  for (const wire::ModuleRow& module : rows.modules) purposes.push_back(symbols::purpose_of(module.path));
  const auto is_programs = [&](const wire::StackRow& row) {
    return row.module >= purposes.size() || purposes[row.module] == symbols::Purpose::program;
  };
  const auto name_of = [&](const wire::StackRow& row) {
    const auto found = names.find({row.module, row.address});
    return found != names.end() ? found->second.back()->function : "";
  };
  std::map<std::string, std::string> sources;
  for (std::size_t i = 0; i < rows.stacks.size(); ++i) {
    bool is_in_region = false;
    for (std::size_t at = i; is_programs(rows.stacks[i]) && rows.stacks[at].parent - 1 < at;) {
      const wire::StackRow& outer = rows.stacks[at = rows.stacks[at].parent - 1];
      if (!is_programs(outer)) {
        const std::string name = name_of(outer);
        // A task may run under a region's barrier too, but not through these.
        if (at + 1 == rows.stacks[i].parent && !symbols::has_role(name, symbols::Role::runs_region)) break;
        is_in_region |= symbols::has_role(name, symbols::Role::forks_region);
        continue;
      }
      if (is_in_region && outer.module == rows.stacks[i].module && contains(name_of(rows.stacks[i]), "+0x"))
        sources.try_emplace(name_of(rows.stacks[i]),
                            name_of(outer).substr(0, name_of(outer).find(symbols::guess_mark)));
      break;
    }
  }
  return sources;
}

}  // namespace

trace::StackId Import::stack_in(trace::StackId stack, const char* name) {
  const auto [entry, is_new] = named_stacks.try_emplace({stack, name});
  if (!is_new) return entry->second;
  trace::Code& code = trace.code;
  const bool has_site = stack && !code.function(code.function_of(code.site(stack))).is_runtime;
  return entry->second = code.push(has_site ? code.site(stack) : trace::StackId(),
                                   code.intern(trace::Frame{code.intern(trace::Function{name, "", true})}));
}

void import_code(Import& import) {
  const wire::Rows& rows = import.rows;
  trace::Code& code = import.trace.code;
  Names names;
  for (const wire::SymbolRow& row : rows.symbols) names[{row.module, row.address}].push_back(&row);

  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<trace::FrameId>> frames;
  const std::set<std::uint32_t> rust_modules = find_rust_modules(rows);
  const std::map<std::string, std::string> outlined = find_outlined(rows, names);
  import.stacks.assign(1, {});
  import.own_stacks.assign(1, false);
  for (const wire::StackRow& row : rows.stacks) {
    const auto [entry, is_new] = frames.try_emplace({row.module, row.address});
    if (is_new) {
      const bool is_known = row.module >= 1 && row.module <= rows.modules.size();
      const std::string module = is_known ? printable(base_name(rows.modules[row.module - 1].path)) : "";
      const wire::SymbolRow nameless{0, 0, is_known ? symbols::offset_name(module, row.address) : "(generated code)"};
      std::vector<const wire::SymbolRow*>& inlined = names[entry->first];
      for (const wire::SymbolRow* symbol : inlined.empty() ? std::vector{&nameless} : inlined) {
        const auto source = outlined.find(symbol->function);
        std::string name = printable(source != outlined.end() && !source->second.empty()
                                         ? source->second
                                         : symbol->function.substr(0, symbol->function.find(symbols::guess_mark)));
        if (is_culprits(module, name) && symbols::has_role(name, symbols::Role::allocates)) name = "malloc";
        const bool is_runtime = symbols::purpose_of(module) != symbols::Purpose::program ||
                                symbols::is_runtime_name(name, rust_modules.contains(row.module)) ||
                                symbols::is_runtime_file(symbol->file);
        const trace::FunctionId function = code.intern(
            trace::Function{name, module, is_runtime, !name.starts_with(module + "+0x"), contains(module, ".so")});
        const int line = static_cast<int>(symbol->line & ~record::source_is_newer);
        entry->second.insert(entry->second.begin(), code.intern(trace::Frame{function, printable(symbol->file), line,
                                                                             printable(symbol->source),
                                                                             line > 0 ? symbol->column : row.address}));
      }
      for (std::uint32_t depth = 0; is_known && depth < entry->second.size(); ++depth)
        import.trace.addresses.push_back({entry->second[depth], row.module - 1, row.address, depth});
    }
    trace::StackId stack = import.stack(row.parent);
    for (const trace::FrameId frame : entry->second) stack = code.push(stack, frame);
    import.stacks.push_back(stack);
    const trace::Function& leaf = code.function(code.function_of(stack));
    import.own_stacks.push_back(is_culprits(leaf.module, leaf.name) &&
                                !symbols::has_role(leaf.name, symbols::Role::runs_region));
  }
}

}  // namespace culprit::formats
