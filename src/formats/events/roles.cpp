#include "formats/events/roles.hpp"

#include <cctype>
#include <string>

#include "base/text.hpp"
#include "symbols/known.hpp"

namespace culprit::formats::events {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// `name` is in lower case, without the prefix.
Role mpi_role(std::string_view name) {
  if (name.ends_with("_c")) name.remove_suffix(2);
  if (is_one_of(name, {"init", "init_thread"})) return Role::mpi_init;
  if (name == "finalize") return Role::mpi_finalize;
  if (name.starts_with("file_")) return Role::mpi_io;
  if (is_one_of(name, {"ssend", "issend"})) return Role::mpi_synchronous;
  if (is_one_of(name, {"probe", "mprobe"})) return Role::mpi_probe;
  if (name == "waitall") return Role::mpi_wait_all;
  if (name.starts_with("wait")) return Role::mpi_wait;
  const bool may_wait = !name.ends_with("_init") && !name.ends_with("_keyval") && !name.ends_with("_errhandler") &&
                        symbols::has_role(name, symbols::Role::traced_mpi_may_wait);
  return may_wait ? Role::mpi_blocking : Role::mpi_local;
}

Role construct_role(std::string_view name) {
  if (starts_with_any(name, {"barrier", "implicit barrier", "ibarrier"})) return Role::openmp_barrier;
  if (name.starts_with("taskwait")) return Role::openmp_task_wait;
  if (starts_with_any(name, {"for", "do", "loop"})) return Role::loop;
  if (name.starts_with("section")) return Role::sections;
  if (name.starts_with("single")) return Role::single;
  if (contains(name, "sblock")) return Role::user;
  if (starts_with_any(name, {"critical", "ordered", "wait_"})) return Role::openmp_blocking;
  return starts_with_any(name, {"create task", "flush", "atomic"}) ? Role::openmp : Role::user;
}

}  // namespace

Role role_of(std::string_view name) {
  if (name.starts_with("!$omp ")) return construct_role(name.substr(6));
  if (name.ends_with("()")) name.remove_suffix(2);
  if (symbols::has_role(name, symbols::Role::mpi_profiling)) name.remove_prefix(1);
  if (symbols::has_role(name, symbols::Role::mpi_interface) || name.starts_with("mpi_")) {
    std::string lower(name.substr(name.find('_') + 1));
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (lower.ends_with('_')) lower.pop_back();
    const Role role = mpi_role(lower);
    // Fortran programs have routines of their own with that prefix.
    return name.front() == 'm' && role == Role::mpi_local ? Role::user : role;
  }
  if (symbols::has_role(name, symbols::Role::traced_openmp_lock)) return Role::openmp_blocking;
  if (name.starts_with("omp_") && name.ends_with("_lock")) return Role::openmp;
  if (symbols::has_role(name, symbols::Role::threading) && !contains(name, "("))
    return symbols::has_role(name, symbols::Role::traced_blocking) ? Role::blocking : Role::runtime;
  return symbols::has_role(name, symbols::Role::traced_sleep) ? Role::sleep : Role::user;
}

trace::Call call_for(Role role) {
  using trace::Action;
  using trace::Rest;
  trace::Call call{.action = Action::overhead};
  if (role >= Role::openmp) call.paradigm = is_mpi(role) ? trace::Paradigm::mpi : trace::Paradigm::openmp;
  switch (role) {
    case Role::idle: call.action = Action::idle; break;
    case Role::sleep: call.action = Action::sleep; break;
    case Role::io:
    case Role::mpi_io: call.action = Action::io; break;
    case Role::runtime:
    case Role::openmp: break;
    case Role::fixed:
    case Role::mpi_local:
    case Role::mpi_init:
    case Role::mpi_finalize: call.rest = Rest::fixed; break;
    default: call.rest = is_work(role) ? Rest::work : Rest::unknown; break;
  }
  return call;
}

}  // namespace culprit::formats::events
