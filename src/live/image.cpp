#include "live/image.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "live/pipe.hpp"
#include "record/child.hpp"
#include "record/job.hpp"

namespace culprit::live {
namespace {

/// Whether a program calls anything that brings in more code.
bool may_grow(const symbols::Binary& binary) {
  const symbols::Extent names = binary.section(".dynstr");
  const std::string text = binary.bytes_at(names.address, names.size);
  return binary.is_static() || std::ranges::any_of(split(text, '\0'), [](std::string_view name) {
           return name == "system" || starts_with_any(name, {"dlopen", "dlmopen", "exec", "posix_spawn", "popen"});
         });
}

/// The loader lists them without running any of their code.
std::vector<std::string> libraries_of(const symbols::Binary& program) {
  const symbols::Extent loader = program.section(".interp");
  Pipe listing(
      {program.bytes_at(loader.address, loader.size - 1), "--list", std::filesystem::absolute(program.path())});
  std::vector<std::string> paths;
  while (const std::optional<std::string> line = listing.read_line(5 * second)) {
    const std::size_t begin = line->find('/');
    if (begin != std::string::npos) paths.push_back(line->substr(begin, line->rfind(" (") - begin));
  }
  return paths;
}

}  // namespace

std::shared_ptr<Module> Module::open(const Path& file, const std::string& path) {
  return of(record::open_binary(file, path));
}

std::shared_ptr<Module> Module::of(const std::shared_ptr<symbols::Binary>& binary) {
  thread_local std::map<symbols::Binary::FileKey, std::shared_ptr<Module>> known;
  if (!binary) return nullptr;
  std::shared_ptr<Module>& module = known[binary->file_key()];
  if (!module) module = std::make_shared<Module>(binary);
  return module;
}

symbols::Symbolizer& Module::symbols() {
  if (!symbols_) symbols_ = std::make_unique<symbols::Symbolizer>(binary_, false);
  return *symbols_;
}

symbols::Symbolizer& Module::source() {
  if (!source_) source_ = std::make_unique<symbols::Symbolizer>(binary_, true);
  return *source_;
}

std::optional<Image> Image::of_command(const std::vector<std::string>& command) {
  Image image;
  const bool is_launched = record::is_job_launcher(base_name(command.front()));
  for (const std::string& word :
       is_launched ? std::vector(command.begin() + 1, command.end()) : std::vector{command.front()}) {
    const std::string file = record::find_program(word);
    const std::shared_ptr<Module> program = Module::open(file, file);
    if (!program && (!is_launched || read_file(file, 2) == "#!")) return std::nullopt;
    if (!program) continue;
    if (may_grow(program->binary())) return std::nullopt;
    image.add({program});
    for (const std::string& path : libraries_of(program->binary())) {
      const std::shared_ptr<Module> library = Module::open(path, path);
      if (library && library->purpose() == symbols::Purpose::program && contains(path, "python")) return std::nullopt;
      if (library) image.add({library});
    }
  }
  return image.modules_.empty() ? std::nullopt : std::optional(image);
}

bool Image::refresh(const Process& process) {
  const std::vector<Area> areas = process.areas();
  bool has_changed = false;
  if (std::vector<Area> files = record::file_areas(areas); files != files_) {
    record::Loads loads = record::find_loads(process.living_thread(), areas);
    std::vector<Loaded> modules;
    modules.reserve(loads.whole.size());
    for (const record::Placement& load : loads.whole) modules.push_back({Module::of(load.binary), load.bias});
    has_changed = modules != modules_;
    modules_ = std::move(modules);
    copies_ = std::move(loads.copies);
    files_ = std::move(files);
  }
  if (is_relocated_ || modules_.empty()) return has_changed;
  // The executable is relocated last, and then this part of it is protected.
  const symbols::Extent guarded = modules_.front().module->binary().protected_data();
  const std::uint64_t place = modules_.front().bias + guarded.address;
  const bool has_page = (place + guarded.size) / page_bytes > place / page_bytes;
  is_relocated_ = !has_page || std::ranges::any_of(areas, [&](const Area& area) {
    return place >= area.begin && place < area.end && !area.is_writable;
  });
  return has_changed || is_relocated_;
}

std::string Image::name() const {
  return modules_.empty() ? "the program" : std::string(base_name(modules_.front().module->path()));
}

const Loaded* Image::module_at(std::uint64_t address) const {
  const auto found = std::ranges::find_if(modules_, [&](const Loaded& loaded) { return loaded.holds(address); });
  return found != modules_.end() ? &*found : nullptr;
}

bool Image::is_copied(const Definition& function) const {
  return std::ranges::any_of(copies_, [&](const record::Placement& copy) {
    const std::uint64_t begin = copy.bias + function.extent.address;
    return copy.binary->file_key() == function.in.module->binary().file_key() && begin < copy.end &&
           begin + function.extent.size > copy.begin;
  });
}

std::vector<Definition> Image::find(std::string_view name, bool are_functions) const {
  // The program's own names hide those of the runtimes.
  for (const bool is_runtime : {false, true}) {
    std::vector<Definition> found;
    for (const Loaded& loaded : modules_) {
      const symbols::Purpose purpose = loaded.module->purpose();
      if (purpose == symbols::Purpose::ours || purpose == symbols::Purpose::shim ||
          is_runtime == (purpose == symbols::Purpose::program))
        continue;
      for (const auto& symbol : loaded.module->symbols().named(name, are_functions))
        found.push_back({loaded, {symbol.begin, symbol.end - symbol.begin}, symbol.name});
    }
    if (!found.empty()) return found;
  }
  return {};
}

std::optional<Definition> Image::function_at(std::uint64_t address) const {
  const Loaded* loaded = module_at(address);
  const auto* symbol = loaded != nullptr ? loaded->module->symbols().function_around(address - loaded->bias) : nullptr;
  if (symbol == nullptr) return std::nullopt;
  return Definition{*loaded, {symbol->begin, symbol->end - symbol->begin}, symbol->name};
}

bool Image::inlines(std::string_view function) const {
  return std::ranges::any_of(modules_, [&](const Loaded& loaded) {
    return loaded.module->purpose() == symbols::Purpose::program && loaded.module->source().is_inlined(function);
  });
}

std::string Image::name_data(std::uint64_t address) const {
  const Loaded* loaded = module_at(address);
  std::string name;
  if (loaded != nullptr) {
    Module& module = *loaded->module;
    name = (module.purpose() == symbols::Purpose::program ? module.source() : module.symbols())
               .variable_at(address - loaded->bias);
  }
  return name.empty() ? fmt::format("{:#x}", address) : name;
}

void Image::miss(std::string_view kind, std::string_view name) const {
  const bool is_stripped = !modules_.empty() && functions("main").empty() && functions("_start").empty();
  throw Unknown(fmt::format("there is no {} '{}' in {} or its libraries. {}", kind, shorten(name, 200), this->name(),
                            is_stripped ? "It is stripped: install its debug package, or use a build with symbols."
                            : kind == "variable"
                                ? "Check the name. It must be a global or static, and not thread-local."
                                : "Check the name, with 'nm -C'."));
}

}  // namespace culprit::live
