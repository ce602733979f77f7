#pragma once

#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"

namespace culprit::test {

/// A folder that lasts for a scope.
class Folder {
 public:
  Folder() {
    std::string name = std::filesystem::temp_directory_path() / "culprit-test-XXXXXX";
    expect(mkdtemp(name.data()) != nullptr, "cannot make a folder");
    path = name;
  }
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  void write(const Path& name, std::string_view content) const {
    std::filesystem::create_directories((path / name).parent_path());
    std::filesystem::remove(path / name);
    expect(replace_file(path / name, content), "cannot write a file");
  }

  Path path;
};

}  // namespace culprit::test
