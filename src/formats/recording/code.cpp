// Stacks and their names.

#include <set>

#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "formats/recording/languages/languages.hpp"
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
  const bool is_nameless = function.starts_with(module);
  return module.starts_with("libculprit-runtime") &&
         (is_nameless || symbols::has_role(function, symbols::Role::culprits));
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

class CodeImporter {
 public:
  explicit CodeImporter(Import& import) : import_(import), rows_(import.rows), code_(import.trace.code) {
    for (const wire::SymbolRow& row : rows_.symbols) names_[{row.module, row.address}].push_back(&row);
    outlined_ = find_outlined(rows_, names_);
  }

  void add_all() {
    import_.stacks.assign(1, {});
    import_.own_stacks.assign(1, false);
    std::vector<Owner> ranks{Owner::standard};  // The highest of each stack's managed frames.
    std::map<std::tuple<std::uint32_t, std::uint64_t, Owner>, std::pair<std::vector<trace::FrameId>, Owner>> known;
    for (const wire::StackRow& row : rows_.stacks) {
      const Owner outer = row.parent < ranks.size() && !is_root(row) ? ranks[row.parent] : Owner::standard;
      const auto [entry, is_new] = known.try_emplace({row.module, row.address, outer});
      auto& [frames, rank] = entry->second;
      if (is_new) {
        const auto language = std::ranges::find(languages_, path_of(row), &languages::Language::module);
        const bool is_managed = language != languages_.end() && (*language)->owner_of != nullptr;
        rank = outer;
        frames = is_managed ? managed_frames(row, **language, rank) : native_frames(row, outer != Owner::standard);
      }
      ranks.push_back(rank);
      trace::StackId stack = is_root(row) ? trace::StackId() : import_.stack(row.parent);
      for (const trace::FrameId frame : frames) stack = code_.push(stack, frame);
      import_.stacks.push_back(stack);
      const trace::Function& leaf = code_.function(code_.function_of(stack));
      import_.own_stacks.push_back(is_culprits(leaf.module, leaf.name) &&
                                   !symbols::has_role(leaf.name, symbols::Role::runs_region));
    }
  }

 private:
  using Owner = languages::Owner;

  /// Empty if it is in no module.
  [[nodiscard]] std::string_view path_of(const wire::StackRow& row) const {
    return row.module >= 1 && row.module <= rows_.modules.size() ? std::string_view(rows_.modules[row.module - 1].path)
                                                                 : "";
  }

  bool is_root(const wire::StackRow& row) {
    return std::ranges::any_of(languages_, [&](const languages::Language* language) {
      if (language->is_root == nullptr || language->module != path_of(row)) return false;
      const std::vector<const wire::SymbolRow*>& named = names_[{row.module, row.address}];
      return !named.empty() && language->is_root(named.front()->function, named.front()->file);
    });
  }

  trace::FrameId intern(trace::FunctionId function, const wire::SymbolRow& symbol, std::uint64_t address) {
    const int line = static_cast<int>(symbol.line & ~record::line_flags);
    return code_.intern(trace::Frame{function, printable(symbol.file), line, printable(symbol.source),
                                     line > 0 ? symbol.column : address, "",
                                     (symbol.line & record::line_is_whole_loop) != 0});
  }

  /// Raises `rank` to that of the frame.
  std::vector<trace::FrameId> managed_frames(const wire::StackRow& row, const languages::Language& language,
                                             Owner& rank) {
    const wire::SymbolRow nameless{0, 0, "(generated code)"};
    const std::vector<const wire::SymbolRow*>& named = names_[{row.module, row.address}];
    const wire::SymbolRow& symbol = named.empty() ? nameless : *named.front();
    const Owner owner = named.empty() ? Owner::standard : language.owner_of(symbol.function, symbol.file);
    const bool is_start_up =
        owner == Owner::standard && language.is_start_up != nullptr && language.is_start_up(symbol.function);
    const trace::Function function{
        .name = is_start_up ? languages::starting : printable(symbol.function),
        .module = printable(base_name(symbol.file)),
        .is_runtime = owner == Owner::standard || owner < rank,
        .is_managed = true,
        .awaits_task = language.awaits_task != nullptr && language.awaits_task(symbol.function, symbol.file),
        .serialises = language.serialises != nullptr && language.serialises(symbol.function, symbol.file)};
    rank = std::max(rank, owner);
    return {intern(code_.intern(function), symbol, 0)};
  }

  /// Outermost first. Native code beneath a package's or the user's managed frame is no site.
  std::vector<trace::FrameId> native_frames(const wire::StackRow& row, bool is_beneath) {
    const std::string_view path = path_of(row);
    const std::string module = printable(base_name(path));
    const bool is_engine = std::ranges::any_of(
        languages_, [&](const languages::Language* one) { return one->is_engine != nullptr && one->is_engine(path); });
    const wire::SymbolRow nameless{0, 0,
                                   !path.empty() ? symbols::offset_name(module, row.address) : "(generated code)"};
    const std::vector<const wire::SymbolRow*>& inlined = names_[{row.module, row.address}];
    std::vector<trace::FrameId> frames;
    for (const wire::SymbolRow* symbol : inlined.empty() ? std::vector{&nameless} : inlined) {
      const auto source = outlined_.find(symbol->function);
      std::string name = printable(source != outlined_.end() && !source->second.empty()
                                       ? source->second
                                       : symbol->function.substr(0, symbol->function.find(symbols::guess_mark)));
      if (is_culprits(module, name) && symbols::has_role(name, symbols::Role::allocates)) name = "malloc";
      const bool is_runtime = is_engine || symbols::purpose_of(module) != symbols::Purpose::program ||
                              symbols::is_runtime_name(name, rust_modules_.contains(row.module)) ||
                              symbols::is_runtime_file(symbol->file);
      const trace::Function function{.name = name,
                                     .module = module,
                                     .is_runtime = is_runtime || is_beneath,
                                     .is_named = !name.starts_with(module + "+0x"),
                                     .in_library = contains(module, ".so"),
                                     .is_extension = !is_runtime && is_beneath && !path.empty()};
      frames.insert(frames.begin(), intern(code_.intern(function), *symbol, row.address));
    }
    for (std::uint32_t depth = 0; !path.empty() && depth < frames.size(); ++depth)
      import_.trace.addresses.push_back({frames[depth], row.module - 1, row.address, depth});
    return frames;
  }

  Import& import_;
  const wire::Rows& rows_;
  trace::Code& code_;
  Names names_;
  std::set<std::uint32_t> rust_modules_ = find_rust_modules(rows_);
  std::map<std::string, std::string> outlined_;
  std::vector<const languages::Language*> languages_ = languages::languages_of(rows_);
};

}  // namespace

trace::StackId Import::stack_in(trace::StackId stack, const char* name) {
  const auto [entry, is_new] = named_stacks.try_emplace({stack, name});
  if (!is_new) return entry->second;
  trace::Code& code = trace.code;
  const bool has_site = stack && !code.function(code.function_of(code.site(stack))).is_runtime;
  return entry->second = code.push(has_site ? code.site(stack) : trace::StackId(),
                                   code.intern(trace::Frame{code.intern(trace::Function{name, "", true})}));
}

void import_code(Import& import) { CodeImporter(import).add_all(); }

}  // namespace culprit::formats
