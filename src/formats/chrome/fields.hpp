#pragma once

#include <memory>
#include <string_view>

namespace culprit::formats::chrome {

/// The members of an event that matter here, as text, whether the file has them as strings or as numbers.
struct Fields {
  std::string_view phase, name, category, pid, tid, time, duration;
  std::string_view id, binding, bind_id, flow_in, flow_out;
  bool has_local_id = false;
  std::string_view rank;

  // From `args`.
  std::string_view label, file, line;
  std::string_view correlation, call_stack, event_stream, event_record;
  std::string_view collective, group, group_ranks, sequence, source, destination;
};

/// The only user of simdjson, which is slow to compile.
class FieldParser {
 public:
  FieldParser();
  ~FieldParser();
  FieldParser(const FieldParser&) = delete;
  FieldParser& operator=(const FieldParser&) = delete;

  /// `text` is an object, followed by padding. The fields last until the next call. False if it is not valid.
  bool parse(std::string_view text, bool wants_arguments, Fields& fields);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace culprit::formats::chrome
