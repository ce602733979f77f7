#pragma once

// What Extrae's event types mean, for the threads of one task.

#include <span>

#include "formats/paraver/threads.hpp"

namespace culprit::formats::paraver {

using Pair = std::pair<std::uint64_t, std::uint64_t>;  ///< A type and its value.

/// What all tasks share.
struct Glossary {
  const Labels& labels;
  events::Catalogue& catalogue;
  std::map<Pair, events::GroupId> communicators;  ///< By application and id.
  FlatMap<Words<3>, events::RegionId> regions;
};

class Task {
 public:
  Task(std::uint64_t application, std::size_t threads, events::GroupId team)
      : application_(application), team_(team), threads_(threads) {}

  Thread& thread(std::size_t index) { return threads_[index]; }
  void add(Glossary& glossary, std::size_t thread, Ns time, std::span<const Pair> pairs);

 private:
  struct Member : Thread {
    std::map<std::uint64_t, std::vector<events::RegionId>> open;  ///< By type.
    std::size_t call = 0;                                         ///< The note of the last MPI call, plus one.
    std::size_t barriers = 0;                                     ///< In this parallel region.
    bool has_joined = false;
    std::vector<std::uint64_t> locks;  ///< That it holds.
  };
  struct Record;

  void add_region(const Record& record, Pair pair);
  void add_detail(const Record& record, Pair pair);
  void add_lock(const Record& record, std::uint64_t value);
  void add_barrier(const Record& record, Pair pair);
  void add_parallel(const Record& record, std::uint64_t value);
  void add_outlined(const Record& record, Pair pair);
  std::uint64_t barrier_number(std::size_t index);

  std::uint64_t application_;
  events::GroupId team_;
  std::vector<Member> threads_;
  std::size_t depth_ = 0;  ///< Of the master's parallel regions. Only the outermost makes a team.
  std::uint64_t meetings_ = 0;
  std::uint64_t fork_ = 0;
  std::vector<std::uint64_t> barriers_;
};

}  // namespace culprit::formats::paraver
