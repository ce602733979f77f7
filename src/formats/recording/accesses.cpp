// The memory that samples were using, by the names that its users know it by.

#include <fmt/format.h>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/recording/import.hpp"

namespace culprit::formats {
namespace {

using Key = std::pair<std::uint32_t, std::uint64_t>;

std::map<Key, std::string> find_names(const wire::Rows& rows) {
  std::map<Key, const std::string*> variables;
  for (const wire::VariableRow& row : rows.variables) variables[{row.module, row.address}] = &row.name;
  std::map<Key, std::string> names;
  for (const wire::ObjectRow& row : rows.objects) {
    const auto variable = variables.find({row.module, row.address});
    if (row.kind == wire::ObjectKind::memory)
      names[{row.process, row.object}] = printable(variable != variables.end() ? *variable->second : row.path);
  }
  return names;
}

/// One for each variable, and for each line that allocates.
trace::Object describe(const trace::Code& code, const wire::AccessRow& row, trace::StackId owner,
                       const std::string& name) {
  const bool is_shared = (row.object & wire::global_object) != 0;
  if (name.starts_with("a local")) return {trace::ObjectKind::memory, name, false, trace::ObjectType::local};
  if (!name.empty())
    return {trace::ObjectKind::memory, name.substr(0, name.find_first_of(".[+")), true, trace::ObjectType::variable};
  // A runtime maps its whole heap at once, which says nothing about what is in it.
  const bool is_heap = owner && !is_shared && code.name_of(code.site(owner)).starts_with("mmap");
  if (!owner || is_heap) {
    const trace::ObjectType type = is_shared ? trace::ObjectType::shared_mapping : trace::ObjectType::unnamed_memory;
    return {.kind = trace::ObjectKind::memory, .name = name_of(type), .type = type};
  }
  const diagnosis::Site site = code.describe(owner);
  const std::string place =
      site.line > 0 ? fmt::format("{} ({}:{})", site.function, base_name(site.file), site.line) : site.function;
  return {.kind = trace::ObjectKind::memory,
          .name = "allocated in " + place,
          .is_named = true,
          .type = is_shared ? trace::ObjectType::shared_mapping : trace::ObjectType::block,
          .allocated_at = owner};
}

}  // namespace

void import_accesses(Import& import) {
  trace::Trace& trace = import.trace;
  for (const wire::CalibrationRow& row : import.rows.calibrations) {
    trace.hosts[trace::HostId(import.run.host_of(row.process))].sharing_costs.push_back(
        {(row.flags & wire::writes) != 0, (row.flags & wire::is_atomic) != 0, row.work_ps, row.alone_ps,
         row.shared_ps});
  }
  std::map<Key, std::string> names =
      import.rows.accesses.empty() ? std::map<Key, std::string>() : find_names(import.rows);
  std::map<std::tuple<std::uint32_t, std::string, bool>, trace::ObjectId> known;
  std::map<std::pair<std::string, std::string>, trace::ObjectId> objects;
  for (const wire::AccessRow& row : import.rows.accesses) {
    const trace::LocationId location = import.threads.find(row.thread, row.time_ns);
    const std::optional<Clock::Place> place = import.clock.place_sample(row.time_ns);
    if (!location || !place || import.is_ours(row.stack)) continue;
    const bool is_shared = (row.object & wire::global_object) != 0;
    const std::string& name = names[{row.process, row.object}];
    trace::ObjectId& id = known.try_emplace({row.owner, name, is_shared}).first->second;
    if (!id) {
      const trace::Object object = describe(trace.code, row, import.stack(row.owner), name);
      trace::ObjectId& same = objects[{object.name, name_of(object.type)}];
      id = same = same ? same : trace.objects.add(object);
    }
    const auto has = [&](wire::AccessFlag flag) { return (row.flags & flag) != 0; };
    const std::string part = trace.objects[id].type == trace::ObjectType::variable ? name
                             : trace.objects[id].allocated_at ? fmt::format("offset {}", row.offset)
                                                              : fmt::format("{:#x}", row.object & ~wire::global_object);
    trace.accesses.push_back({place->time, scaled(row.weight, place->factor), location, import.stack(row.stack), id,
                              has(wire::faults) ? "" : part, is_shared ? 0 : row.process, row.object, row.size,
                              row.core, has(wire::reads), has(wire::writes), has(wire::is_atomic), has(wire::faults),
                              has(wire::faults_again)});
  }
  sort_by(trace.accesses, &trace::Access::time);
}

}  // namespace culprit::formats
