#include "record/modules.hpp"

#include <sys/stat.h>

#include "base/units.hpp"

namespace culprit::record {

Module& Modules::add(std::shared_ptr<symbols::Binary> binary) {
  const symbols::Purpose purpose = binary ? symbols::purpose_of(binary->path()) : symbols::Purpose::program;
  return modules_.emplace_back(Module{static_cast<std::uint32_t>(modules_.size() + 1), std::move(binary), purpose});
}

void Modules::restore(const std::vector<wire::ModuleRow>& rows) {
  for (const wire::ModuleRow& row : rows) {
    auto binary = symbols::Binary::open(row.path);
    add(binary && binary->identity() == row.identity ? binary : nullptr);
  }
}

Module* Modules::open(const std::string& path, wire::Rows& rows) {
  const bool is_vdso = path == "[vdso]" || path == "linux-vdso.so.1";
  struct stat status{};
  if (!is_vdso && stat(path.c_str(), &status) != 0) return nullptr;
  const auto [entry, is_new] =
      by_file_.try_emplace({status.st_dev, status.st_ino, status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec});
  if (!is_new) return entry->second;
  std::error_code unresolved;
  std::string real = is_vdso ? "[vdso]" : std::filesystem::canonical(path, unresolved).string();
  if (unresolved) real = path;  // A deleted file, through /proc.
  if (auto binary = symbols::Binary::open(real)) {
    rows.modules.push_back({real, binary->identity()});
    entry->second = &add(std::move(binary));
  }
  return entry->second;
}

}  // namespace culprit::record
