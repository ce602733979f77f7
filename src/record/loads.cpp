#include "record/loads.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "record/memory_image.hpp"

namespace culprit::record {
namespace {

using symbols::Binary;

constexpr std::string_view deleted_mark = " (deleted)";

/// All the areas that map one file, in order of address.
using FileAreas = std::vector<const Area*>;

std::shared_ptr<Binary> open_once(const std::string& key, const std::function<std::shared_ptr<Binary>()>& open) {
  static std::mutex guard;
  static std::map<std::string, std::weak_ptr<Binary>> known;
  const std::scoped_lock lock(guard);
  const auto found = known.find(key);
  std::shared_ptr<Binary> binary = found != known.end() ? found->second.lock() : nullptr;
  if (binary) return binary;
  binary = open();
  if (binary) known[key] = binary;
  return binary;
}

/// The files with code in the process. One whose code was moved onto huge pages still has an area next to that code.
std::vector<FileAreas> files_with_code(const std::vector<Area>& areas) {
  std::map<std::pair<std::uint64_t, std::string_view>, std::size_t> numbers;
  std::vector<FileAreas> files;
  std::set<std::size_t> wanted;
  for (std::size_t i = 0; i < areas.size(); ++i) {
    const Area& area = areas[i];
    if (!area.path.starts_with('/')) continue;
    const auto [entry, is_new] = numbers.try_emplace({area.inode, area.path}, files.size());
    if (is_new) files.emplace_back();
    files[entry->second].push_back(&area);
    const bool is_by_code = (i > 0 && areas[i - 1].is_code) || (i + 1 < areas.size() && areas[i + 1].is_code);
    if (area.is_code || (is_by_code && !area.is_shared)) wanted.insert(entry->second);
  }
  std::vector<FileAreas> found;
  found.reserve(wanted.size());
  for (const std::size_t number : wanted) found.push_back(std::move(files[number]));
  return found;
}

/// Opens the files that one process has mapped.
class MappedFiles {
 public:
  explicit MappedFiles(pid_t thread)
      : folder_(fmt::format("/proc/{}", thread)),
        executable_(executable_of(thread)),
        memory_(::open((folder_ + "/mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

  [[nodiscard]] bool is_executable(const Area& area) const { return area.path == executable_; }

  [[nodiscard]] std::shared_ptr<Binary> open(const FileAreas& file) const {
    const Area& first = *file.front();
    const bool is_deleted = first.path.ends_with(deleted_mark);
    const std::string path = first.path.substr(0, first.path.size() - (is_deleted ? deleted_mark.size() : 0));
    if (auto binary = is_executable(first) ? open_binary(folder_ + "/exe", path) : nullptr) return binary;

    const auto with_header = std::ranges::find(file, std::uint64_t{0}, &Area::offset);
    const Area* header = with_header != file.end() ? *with_header : nullptr;
    // The path is from the process's root if it is in a container, and from ours after a chroot.
    for (const std::string& place : {fmt::format("{}/root{}", folder_, path), path}) {
      auto binary = open_binary(place, path);
      if (binary && is_mapped_file(*binary, header, is_deleted)) return binary;
    }
    // Only a privileged user may open this link.
    if (auto binary = open_binary(fmt::format("{}/map_files/{:x}-{:x}", folder_, first.begin, first.end), path))
      return binary;
    if (header == nullptr || header->is_shared || std::ranges::none_of(file, &Area::is_code)) return nullptr;
    const std::string first_page = read_memory(memory_, header->begin, page_bytes);
    return open_once(fmt::format("{} {} {}", first.inode, std::hash<std::string>()(first_page), path),
                     [&] { return rebuild_binary(memory_, header->begin, path); });
  }

 private:
  /// Compares the headers and notes. Only a build id among them proves that a new file is the same as a deleted one.
  [[nodiscard]] bool is_mapped_file(const Binary& binary, const Area* header, bool is_deleted) const {
    const std::string mapped = header != nullptr ? read_memory(memory_, header->begin, page_bytes) : "";
    if (mapped.empty()) return !is_deleted;
    if (is_deleted && binary.build_id().empty()) return false;
    return std::ranges::all_of(binary.headers(), [&](const Binary::Segment& part) {
      if (part.offset + part.file_bytes > header->end - header->begin) return !is_deleted;
      return read_memory(memory_, header->begin + part.offset, part.file_bytes) ==
             binary.bytes_in_file(part.offset, part.file_bytes);
    });
  }

  std::string folder_;
  std::string executable_;
  Descriptor memory_;
};

/// Whether the binary's segments lie as they would if it were loaded with that bias.
bool is_loaded_at(const Binary& binary, std::uint64_t bias, const FileAreas& file, const std::vector<Area>& areas) {
  bool has_data = false;
  bool has_own_data = false;
  for (const Binary::Segment& segment : binary.segments()) {
    if (segment.file_bytes == 0) continue;
    const std::uint64_t address = bias + segment.address;
    const Area* area = area_at(areas, address);
    if (area == nullptr) return false;
    has_data |= !segment.is_code;
    if (std::ranges::count(file, area) == 0) {
      // Huge pages have replaced it. That is done to variables only in a program at a fixed address.
      if (segment.is_writable && bias != 0) return false;
      continue;
    }
    const bool is_in_place = !area->is_shared && area->offset + (address - area->begin) == segment.offset;
    const bool is_only_code = area->is_code && !area->is_writable;
    if (!is_in_place || (segment.is_code ? !area->is_code : segment.is_writable && is_only_code)) return false;
    has_own_data |= !segment.is_code;
  }
  return has_own_data || !has_data || bias == 0;
}

/// Each bias with which one of the areas would be where the loader puts it.
std::set<std::uint64_t> possible_biases(const Binary& binary, const FileAreas& file) {
  std::set<std::uint64_t> biases;
  for (const Area* area : file) {
    for (const Binary::Segment& segment : binary.segments()) {
      const std::uint64_t first_page = segment.offset / page_bytes * page_bytes;
      if (area->offset >= first_page && area->offset < segment.offset + segment.file_bytes)
        biases.insert(area->begin - area->offset + segment.offset - segment.address);
    }
  }
  return biases;
}

}  // namespace

const Area* area_at(const std::vector<Area>& areas, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(areas, address, {}, &Area::begin);
  return after != areas.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::shared_ptr<Binary> open_binary(const std::string& file, const std::string& path) {
  struct stat status{};
  if (file != "[vdso]" && stat(file.c_str(), &status) != 0) return nullptr;
  return open_once(
      fmt::format("{} {} {}.{} {}", status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, path),
      [&] { return Binary::open(file, path); });
}

std::vector<Area> file_areas(const std::vector<Area>& areas) {
  std::vector<Area> files;
  std::ranges::copy_if(areas, std::back_inserter(files), [](const Area& area) {
    return area.path.starts_with('/') && (area.is_code || !area.is_shared);
  });
  return files;
}

std::vector<Placement> code_in(const std::shared_ptr<Binary>& binary, const Area& area) {
  std::vector<Placement> parts;
  for (const Binary::Segment& segment : binary->segments()) {
    const std::uint64_t file_start = area.begin - area.offset;
    const std::uint64_t from = std::max(area.offset, segment.offset);
    const std::uint64_t to = std::min(area.offset + (area.end - area.begin), segment.offset + segment.file_bytes);
    if (!segment.is_code || from >= to) continue;
    parts.push_back({.binary = binary,
                     .bias = file_start + segment.offset - segment.address,
                     .begin = file_start + from,
                     .end = file_start + to});
  }
  return parts;
}

Loads find_loads(pid_t thread, const std::vector<Area>& areas) {
  const MappedFiles files(thread);
  Loads loads;
  for (const FileAreas& file : files_with_code(areas)) {
    const std::shared_ptr<Binary> binary = files.open(file);
    if (!binary) continue;
    std::set<std::uint64_t> biases = possible_biases(*binary, file);
    std::erase_if(biases, [&](std::uint64_t bias) { return !is_loaded_at(*binary, bias, file, areas); });
    for (const std::uint64_t bias : biases) {
      loads.whole.insert(files.is_executable(*file.front()) ? loads.whole.begin() : loads.whole.end(),
                         {.binary = binary,
                          .bias = bias,
                          .begin = bias + binary->first_address(),
                          .end = bias + binary->end_address()});
    }
    for (const Area* area : file) {
      if (!area->is_code) continue;
      std::ranges::copy_if(code_in(binary, *area), std::back_inserter(loads.copies),
                           [&](const Placement& part) { return !biases.contains(part.bias); });
    }
  }
  return loads;
}

}  // namespace culprit::record
