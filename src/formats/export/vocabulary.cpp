#include "formats/export/vocabulary.hpp"

namespace culprit::formats::exports {

Category category_named(std::string_view name) {
  const auto* found = std::ranges::find(category_names, name);
  return found == category_names.end() ? Category::user : static_cast<Category>(found - category_names.begin());
}

std::optional<trace::WaitKind> wait_named(std::string_view name) {
  const auto* found = std::ranges::find(trace::wait_names, name);
  return found == trace::wait_names.end()
             ? std::nullopt
             : std::optional(static_cast<trace::WaitKind>(found - trace::wait_names.begin()));
}

events::Role role_of(Category category, std::string_view name) {
  using events::Role;
  const Role by_name = events::role_of(name);
  switch (category) {
    case Category::mpi: return std::max(by_name, Role::mpi_local);
    case Category::openmp: return Role::openmp;
    case Category::threads: return by_name == Role::sleep ? by_name : Role::runtime;
    case Category::io: return Role::io;
    default: return Role::user;
  }
}

}  // namespace culprit::formats::exports
