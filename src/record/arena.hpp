#pragma once

#include <atomic>
#include <cstddef>
#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "record/arena_file.hpp"
#include "wire/arena.hpp"

namespace culprit::record {

/// A chunk's committed records, of which those from `fresh` on are new.
struct ChunkView {
  std::uint32_t number;
  std::uint32_t process;
  std::uint32_t thread;
  std::int64_t opened_ns;
  std::span<const std::byte> records;
  std::uint32_t fresh;
  wire::CallRecord pending;
  wire::MessageRecord pending_message;
};

/// The launcher's side of the arena.
class Arena {
 public:
  /// Null, with errno set, if there is no room for it.
  static std::unique_ptr<Arena> create(ArenaFile file, const wire::Plan& plan);
  /// A private view of what a killed launcher left, or null.
  static std::unique_ptr<Arena> open_leftover(const Path& file);

  Arena(ArenaFile file, void* mapping, std::size_t bytes, std::uint32_t chunks);
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Reserves the rest of its usual size on another thread, so that a short program need not wait for that. Call it
  /// after the last fork.
  void grow_in_background();

  wire::ArenaHeader& header() { return *header_; }
  [[nodiscard]] const Path& path() const { return file_.path; }
  /// Whether what it holds can still be read after this process is killed.
  [[nodiscard]] bool outlives_launcher() const { return file_.scratch.has_value(); }

  /// The chunks with new records, oldest first. With `and_pending`, also those whose thread is inside a call.
  std::vector<ChunkView> read(bool and_pending);

  /// The calls that began before `time_ns` and have not returned, each as a chunk with no records.
  std::vector<ChunkView> pending_since(std::int64_t time_ns);

  /// Call once all that was read is on disk. Finished chunks are given back.
  void mark_sealed();

  /// Closes the chunks of processes that have died, and returns them, with the calls that they were in.
  std::vector<ChunkView> close_orphans();

  /// Reserves more chunks if they run low. True if sealing soon would help.
  bool keep_up();

 private:
  [[nodiscard]] std::uint32_t used() const;
  ChunkView view(std::uint32_t number, std::uint32_t committed);
  [[nodiscard]] std::uint64_t affordable_chunks() const;
  /// Lengthens the file with a hole, in which threads can find space for themselves.
  void span(std::uint32_t most);
  bool reserve(std::uint32_t chunks);

  ArenaFile file_;
  wire::ArenaHeader* header_;
  std::size_t bytes_;
  std::atomic<std::uint32_t> chunks_;  ///< That have space.
  std::uint32_t spanned_ = 0;
  std::uint32_t busy_ = 0;
  std::uint32_t finished_ = 0;
  std::vector<std::uint32_t> read_;
  std::mutex reserving_;
  std::atomic<bool> is_closing_ = false;
  std::future<void> growing_;
};

}  // namespace culprit::record
