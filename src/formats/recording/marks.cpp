// The phases, states and progress that a program names through the public header.

#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/recording/import.hpp"

namespace culprit::formats {

void import_marks(Import& import) {
  trace::Trace& trace = import.trace;
  std::vector<const wire::MarkRow*> rows;
  rows.reserve(import.rows.marks.size());
  for (const wire::MarkRow& row : import.rows.marks) rows.push_back(&row);
  sort_by(rows, &wire::MarkRow::time_ns);
  std::map<std::pair<trace::LocationId, std::string>, std::vector<std::size_t>> open_phases;
  std::map<trace::LocationId, std::size_t> states;
  for (const wire::MarkRow* row : rows) {
    const trace::LocationId id = import.threads.find(row->thread, row->time_ns);
    if (!id) continue;
    const std::string name = printable(row->name);
    const Ns time = std::min(import.clock(row->time_ns), trace.locations[id].end);
    const std::size_t next = trace.episodes.size();
    if (row->mark == wire::Mark::progress) {
      trace.progress[name] += import.clock.keeps(row->time_ns) ? import.clock.rescale(row->time_ns, row->count) : 0;
    } else if (row->mark == wire::Mark::phase_end) {
      std::vector<std::size_t>& open = open_phases[{id, name}];
      if (open.empty()) continue;
      trace.episodes[open.back()].end = time;
      open.pop_back();
    } else {
      const bool is_state = row->mark == wire::Mark::state;
      if (is_state && states.contains(id)) trace.episodes[states[id]].end = time;
      if (is_state) states[id] = next;
      if (!is_state) open_phases[{id, name}].push_back(next);
      trace.episodes.push_back({id, name, time, trace.locations[id].end, is_state});
    }
  }
}

void import_requests(Import& import) {
  import.trace.timed_function = printable(import.manifest.timed_function);
  for (const wire::RequestRow& row : import.rows.requests) {
    const trace::LocationId id = import.threads.find(row.thread, row.time_ns);
    if (id && import.clock.keeps(row.time_ns))
      import.trace.requests.push_back(
          {id, import.clock(row.time_ns), import.clock(row.time_ns + row.duration_ns), row.duration_ns});
  }
}

}  // namespace culprit::formats
