#include "record/modules.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/units.hpp"
#include "record/loads.hpp"

namespace culprit::record {

Module& Modules::add(std::shared_ptr<symbols::Binary> binary) {
  const symbols::Purpose purpose = binary ? symbols::purpose_of(binary->path()) : symbols::Purpose::program;
  return modules_.emplace_back(Module{static_cast<std::uint32_t>(modules_.size() + 1), std::move(binary), purpose});
}

void Modules::restore(const std::vector<wire::ModuleRow>& rows) {
  for (const wire::ModuleRow& row : rows) {
    auto binary = symbols::Binary::open(row.path);
    Module& module = add(binary && binary->identity() == row.identity ? binary : nullptr);
    module.is_managed = std::ranges::count(wire::language_modules, row.path) > 0;
    if (module.is_managed) languages_[row.path] = &module;
  }
}

Module& Modules::of_language(wire::Language language, wire::Rows& rows) {
  const std::string path = wire::language_modules[static_cast<std::size_t>(language) % wire::language_modules.size()];
  Module*& module = languages_[path];
  if (module != nullptr) return *module;
  rows.modules.push_back({path, ""});
  module = &add(nullptr);
  module->is_managed = true;
  return *module;
}

Module* Modules::open(const std::string& path, wire::Rows& rows) {
  if (path == "[vdso]" || path == "linux-vdso.so.1") return adopt(open_binary("[vdso]", "[vdso]"), rows);
  // Every process maps the same few files, and resolving a path takes a system call for each part.
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    const auto known =
        by_file_.find({status.st_dev, status.st_ino, status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec});
    if (known != by_file_.end()) return known->second;
  }
  std::error_code unresolved;
  const std::string real = std::filesystem::canonical(path, unresolved);
  // A deleted file, through /proc, has no other path.
  return adopt(open_binary(path, unresolved ? path : real), rows);
}

Module* Modules::adopt(const std::shared_ptr<symbols::Binary>& binary, wire::Rows& rows) {
  if (!binary) return nullptr;
  Module*& module = by_file_[binary->file_key()];
  if (module != nullptr) return module;
  rows.modules.push_back({binary->path(), binary->identity()});
  module = &add(binary);
  return module;
}

}  // namespace culprit::record
