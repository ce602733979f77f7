#include "symbols/entries.hpp"

#include <dwarf.h>

namespace culprit::symbols {

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number);
  return number;
}

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::string name_in(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr) return std::nullopt;
  return type;
}

Dwarf_Word size_of(Dwarf_Die type) {
  Dwarf_Word bytes = 0;
  dwarf_aggregate_size(&type, &bytes);
  return bytes;
}

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child))
    children.push_back(child);
  return children;
}

bool follow(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute reference;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr(&die, attribute, &reference), &target) == nullptr) return false;
  die = target;
  return true;
}

}  // namespace culprit::symbols
