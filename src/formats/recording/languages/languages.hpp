#pragma once

// What the reader knows of each language's runtime, a file for each. It turns that into plain facts of the trace: which
// functions are the user's, which waits are for locks, and which threads are helpers. The analysis knows no language.

#include "formats/recording/import.hpp"

namespace culprit::formats::languages {

/// Whose code a managed frame is. A site is in the innermost frame of the highest rank that its stack has.
enum class Owner : std::uint8_t { standard, package, user };

/// What a wait is for, where its stack tells more than the object that it waits on.
struct Meaning {
  bool is_handoff = false;
  const char* lock = nullptr;  ///< Otherwise, such as "monitor".
  bool joins_workers = false;  ///< The hand-off is between threads that share their work.
};

/// Any of the functions may be null.
struct Language {
  const char* module = "";  ///< That stands for its managed frames.
  Owner (*owner_of)(std::string_view function, std::string_view file) = nullptr;
  /// Whether a binary is a part of the runtime itself.
  bool (*is_engine)(std::string_view path) = nullptr;
  Meaning (*meaning_of)(const trace::Code& code, trace::StackId stack) = nullptr;
  /// For a thread that runs none of the program's own functions, by its name or by a function that it runs: what it
  /// does, or null.
  const char* (*helper_task)(std::string_view name) = nullptr;
  /// Whether all that a function of the runtime's calls is a part of starting or stopping.
  bool (*is_start_up)(std::string_view function) = nullptr;
  /// Whether a forked worker's own stack begins at a function of the runtime's. What is outside it is its parent's.
  bool (*is_root)(std::string_view function, std::string_view file) = nullptr;
  /// See trace::Function.
  bool (*serialises)(std::string_view function, std::string_view file) = nullptr;
  bool (*awaits_task)(std::string_view function, std::string_view file) = nullptr;
};

extern const Language python, java, javascript, onetbb;

/// Those whose managed frames the recording has, and those that have none.
std::vector<const Language*> languages_of(const wire::Rows& rows);

/// Whether a frame in the module for a language is of that language's own library.
bool is_standard(std::string_view module, std::string_view function, std::string_view file);

// The rules know these names.
inline constexpr const char* starting = "(start-up)";
inline constexpr const char* collecting = "(garbage collection)";
inline constexpr const char* compiling = "(just-in-time compilation)";
inline constexpr const char* helping = "(the runtime's housekeeping)";
/// A thread that passes a pool's tasks or results on. Its samples keep their stacks.
inline constexpr const char* relaying = "";

/// Marks the runtimes' own threads, and gives their samples the name of their task.
void mark_helpers(Import& import);

/// Keeps what each stack means.
class Meanings {
 public:
  explicit Meanings(const Import& import) : code_(import.trace.code), languages_(languages_of(import.rows)) {}
  Meaning of(trace::StackId stack);

 private:
  const trace::Code& code_;
  std::vector<const Language*> languages_;
  std::map<trace::StackId, Meaning> known_;
};

/// The threads that run one scheduler's tasks are a team.
void enlist_workers(Import& import, Meanings& meanings);

/// A runtime parks each thread on an object of its own, so only the stack says that it waits for a lock. Whoever wakes
/// it was the holder. A wait for the collector becomes a blocking call of that name.
void recognise_parking(Import& import, Meanings& meanings);

/// Whether a variable that threads wait on is a part of Python's global interpreter lock.
bool is_interpreter_lock(std::string_view variable);
/// Makes one lock of those parts, in each process.
void recognise_interpreter_locks(Import& import);

/// A wait that a helper has ended, only because another thread had just ended its own, is a wait for that thread.
/// These and any other long wait get a call that ends them, since the real one is often folded with a runtime's many.
/// Waits for a helper that come to next to nothing depend on nobody.
void bypass_helpers(Import& import);

/// If an interpreter did much of the work, and its frames could not be read.
void warn_of_unread_python(const Import& import, std::vector<diagnosis::Warning>& warnings);

/// The innermost managed frame, or none.
trace::StackId managed_frame(const trace::Code& code, trace::StackId stack);

/// Whether a function inside the site has one of these in its name.
bool calls_any(const trace::Code& code, trace::StackId stack, std::initializer_list<std::string_view> parts);

}  // namespace culprit::formats::languages
