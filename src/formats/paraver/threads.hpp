#pragma once

// One thread's records, in Extrae's meaning.

#include "formats/events/mpi_records.hpp"
#include "formats/paraver/labels.hpp"

namespace culprit::formats::paraver {

struct State {
  Ns begin = 0;
  Ns end = 0;
  std::uint32_t number = 0;
};

struct Note {
  enum class Kind : std::uint8_t { enter, leave, sample, fork, begin_team, end_team, meet, acquire, release };
  Ns time = 0;
  Kind kind = Kind::enter;
  bool is_root = false;
  events::RegionId region;
  events::StackId stack;    ///< Of its callers, or of a sample.
  events::GroupId group;    ///< A collective's communicator, or a team.
  std::uint64_t value = 0;  ///< Bytes, a lock, or a meeting's number.
};

struct Message {
  Ns posted = 0;
  Ns done = 0;
  std::uint32_t number = 0;  ///< In the file, which has paired its ends already.
  events::LocationId peer;
  std::uint32_t bytes = 0;
  bool is_send = false;
};

struct Thread {
  Column<State> states;
  Column<Note> notes;
  Column<Message> messages;
};

/// Makes its strand, which lasts at least until `end`.
void replay(Thread thread, Ns end, const Labels& labels, events::LocationId id, events::Shard& shard);

}  // namespace culprit::formats::paraver
