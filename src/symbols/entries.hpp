#pragma once

// Reading one of DWARF's entries. An attribute that it lacks is looked for in the entry that it is a copy of.

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

namespace culprit::symbols {

/// An attribute's value, or else 0 or null.
Dwarf_Word number_of(Dwarf_Die& die, unsigned name);
const char* text_of(Dwarf_Die& die, unsigned name);

/// Empty if it has none.
std::string name_in(Dwarf_Die die);
std::optional<Dwarf_Die> type_of(Dwarf_Die die);
/// In bytes, or 0.
Dwarf_Word size_of(Dwarf_Die type);
std::vector<Dwarf_Die> children_of(Dwarf_Die parent);

/// Follows the reference in an attribute of its own, if there is one.
bool follow(Dwarf_Die& die, unsigned attribute);

}  // namespace culprit::symbols
