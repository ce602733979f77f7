#pragma once

// What a command leaves behind. Each run is a PendingRun (here) until keep.cpp puts it away with its search.
//
// A run from its start until it is in the store, or in the folder that was given with -o. Meanwhile its recording is in
// a scratch folder, whose label has all that is needed to put it there: the next command does that after a SIGKILL in
// the same way as its own does otherwise.

#include "record/scratch.hpp"
#include "store/store.hpp"

namespace culprit::solver {

class PendingRun {
 public:
  /// The recording goes to `output` if that is given, and otherwise into `store`. With neither, it ends with this
  /// object. The command's secrets are not kept.
  PendingRun(const std::vector<std::string>& command, const Path& output, const Path& store);
  /// One that a killed Culprit left.
  explicit PendingRun(record::Scratch scratch);
  /// A run that was recorded is delivered, also when an Error has ended the command.
  ~PendingRun();
  PendingRun(const PendingRun&) = delete;
  PendingRun& operator=(const PendingRun&) = delete;

  /// Where its recording is now.
  [[nodiscard]] const Path& folder() const { return folder_; }
  /// In the store, once it is there.
  [[nodiscard]] const std::string& id() const { return id_; }

  void set_provenance(const store::Provenance& provenance);

  /// Throws an Error if it cannot be done. The recording then waits for a later command to try again, unless the store
  /// can keep nothing at all.
  void deliver();
  /// For a program that never started, or a run that another replaces.
  void discard();

 private:
  void note_delivery() const;
  void deliver_to_folder();
  void deliver_to_store();
  void move_to(const Path& folder);

  std::optional<record::Scratch> scratch_;  ///< None if it is recorded in place, or no longer pending.
  Path folder_;
  std::string id_;
};

/// Closes and delivers the recordings that killed Culprits of this user have left on this host, and removes all else
/// that they left. Returns a sentence for each that went to an unexpected folder.
std::vector<std::string> adopt_leftovers();

/// The command of each run that is still on its way into this store, and its recording's folder.
std::vector<std::pair<std::string, Path>> runs_pending_for(const Path& store);

}  // namespace culprit::solver
