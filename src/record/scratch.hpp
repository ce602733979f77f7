#pragma once

// Where Culprit's files are while a program runs. They must be out of the program's sight, or `tar` and `git add` would
// find them changing. And they must outlast a SIGKILL, so each set has a folder with a label, by which the next command
// tells what it was for, and a lock, by which it tells that its owner has gone.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace culprit::record {

/// The folders that a command can be expected to look through: the current one, and those that it names.
class Sight {
 public:
  explicit Sight(const std::vector<std::string>& command);

  [[nodiscard]] bool covers(const Path& path) const;
  /// The same, but the root folder does not count: nothing is outside it, and it is where containers start.
  [[nodiscard]] bool covers_closely(const Path& path) const;

 private:
  std::vector<Path> folders_;
};

/// Folders for what is large or must last, best first. They need not exist.
std::vector<Path> places_on_disk();
/// Folders that are usually held in memory.
std::vector<Path> places_in_memory();

/// A private folder of one Culprit's, PLACE/culprit-live-UID/XXXXXX. It is removed with this object.
class Scratch {
 public:
  using Label = std::map<std::string, std::string>;

  /// Nothing, with errno set, if it cannot be made.
  static std::optional<Scratch> make(const Path& place, Label label);
  /// In the first of the places on disk that is out of sight and has room, or else in the best that there is.
  static std::optional<Scratch> make_on_disk(const Sight& sight, const Label& label);

  /// Hands over each of this user's folders in the place whose owner has gone.
  static void take_leftovers(const Path& place, const std::function<void(Scratch)>& take);
  /// The path and the label of each of this user's folders in the place, whoever has them.
  static std::vector<std::pair<Path, Label>> list(const Path& place);

  Scratch(Scratch&& other) noexcept;
  Scratch& operator=(Scratch&& other) noexcept;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Label& label() const { return label_; }
  /// Empty if the label has no such entry.
  [[nodiscard]] std::string entry(const std::string& name) const;
  void add_to_label(const Label& more);

  /// Leaves the folder to a later command.
  void abandon();

 private:
  Scratch(Path path, Descriptor lock, Label label);

  Path path_;
  Descriptor lock_;
  Label label_;
};

}  // namespace culprit::record
