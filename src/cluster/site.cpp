#include "cluster/site.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "wire/shims.hpp"

namespace culprit::cluster {
namespace {

constexpr const char* label_file = "label.txt";

}  // namespace

Path library_folder() { return installation_prefix() / "lib" / "culprit"; }

std::vector<Path> site_folders() {
  const Path libraries = library_folder();
  std::vector<Path> folders;
  for (const auto& [start, rest] : wire::site_folders(libraries.c_str())) {
    if (start != nullptr) folders.push_back(Path(std::string(start) + rest) / CULPRIT_SHIM_HASH);
  }
  return folders;
}

std::vector<SiteBuild> site_builds() {
  std::map<Path, SiteBuild> by_key;
  for (const Path& folder : site_folders()) {
    std::error_code problem;
    for (const auto& found : std::filesystem::directory_iterator(folder, problem)) {
      const Path& entry = found.path();
      const std::string label = read_file(entry / label_file).value_or("");
      const std::vector<std::string_view> lines = split(label, '\n');
      if (lines.size() >= 3 && std::filesystem::exists(entry / wire::site_shim, problem))
        by_key.try_emplace(entry.filename(), SiteBuild{entry, std::string(lines[0]), std::string(lines[1]), lines[2]});
    }
  }
  std::vector<SiteBuild> builds;
  builds.reserve(by_key.size());
  for (const auto& [key, build] : by_key) builds.push_back(build);
  return builds;
}

bool write_label(const SiteBuild& build) {
  return replace_file(build.folder / label_file,
                      fmt::format("{}\n{}\n{}\n", build.kind, build.name, build.compiler.string()));
}

}  // namespace culprit::cluster
