#include "live/image.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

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

/// The file that is mapped, even if its path now leads to another or means another in the process's container.
std::shared_ptr<Module> open_mapped(const Path& folder, const Area& area, const std::string& executable) {
  const std::string path = area.path.substr(0, area.path.rfind(" (deleted)"));
  const bool is_deleted = path != area.path;
  if (area.path == executable && is_deleted) return Module::open(folder / "exe", path);
  if (is_deleted) return Module::open(folder / fmt::format("map_files/{:x}-{:x}", area.begin, area.end), path);
  std::error_code problem;
  const std::string inside = (folder / "root").string() + path;
  return Module::open(std::filesystem::equivalent(inside, path, problem) ? path : inside, path);
}

}  // namespace

std::shared_ptr<Module> Module::open(const Path& file, const std::string& path) {
  thread_local std::map<std::tuple<dev_t, ino_t, long, long>, std::shared_ptr<Module>> known;
  struct stat status{};
  if (file != "[vdso]" && stat(file.c_str(), &status) != 0) return nullptr;
  const auto [entry, is_new] =
      known.try_emplace({status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
  if (auto binary = is_new ? symbols::Binary::open(file) : nullptr)
    entry->second = std::make_shared<Module>(std::move(binary), path);
  return entry->second;
}

Module::Module(std::shared_ptr<symbols::Binary> binary, std::string path)
    : binary_(std::move(binary)), path_(std::move(path)) {}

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
  std::vector<Area> code;
  std::ranges::copy_if(areas, std::back_inserter(code),
                       [](const Area& area) { return area.is_code && area.path.starts_with('/'); });
  const bool has_changed = code != code_;
  if (has_changed) {
    const pid_t thread = process.living_thread();
    const Path folder = fmt::format("/proc/{}", thread);
    const std::string executable = record::executable_of(thread);
    modules_.clear();
    for (const Area& area : code) {
      const std::shared_ptr<Module> module = area.is_shared ? nullptr : open_mapped(folder, area, executable);
      const auto own = module ? module->binary().code_address(area.offset) : std::nullopt;
      if (!own || module_at(area.begin) != nullptr) continue;
      modules_.insert(area.path == executable ? modules_.begin() : modules_.end(), {module, area.begin - *own});
    }
    code_ = std::move(code);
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
