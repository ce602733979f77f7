// Follows a path such as ".limits[2]->size" through a variable's type.

#include <dwarf.h>
#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/entries.hpp"

namespace culprit::symbols {
namespace {

constexpr int longest_chain = 32;

/// Data members and base classes.
std::vector<Dwarf_Die> members_of(Dwarf_Die type) {
  std::vector<Dwarf_Die> members = children_of(type);
  std::erase_if(members, [](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    return (tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&die, DW_AT_declaration) != 0;
  });
  return members;
}

int peeled_tag(Dwarf_Die& type) { return dwarf_peel_type(&type, &type) == 0 ? dwarf_tag(&type) : 0; }

class Walk {
 public:
  explicit Walk(Dwarf_Die type) : type_(type) {}

  Access along(std::string_view path) {
    while (!path.empty()) {
      const std::size_t mark = path.starts_with("->") ? 2 : 1;
      const std::size_t end = std::min(path.find_first_of(path[0] == '[' ? "]" : ".-[", mark), path.size());
      const std::string word(path.substr(mark, end - mark));
      if (path[0] == '[') {
        index(word);
      } else {
        if (peeled_tag(type_) == DW_TAG_pointer_type || mark == 2) dereference();
        if (word.empty() || !enter(word, 0)) throw Error(fmt::format("it has no member '{}'", word));
      }
      path.remove_prefix(std::min(end + (path[0] == '[' ? 1 : 0), path.size()));
    }
    describe();
    return access_;
  }

 private:
  /// Looks inside what only wraps one value, as std::atomic and std::array do.
  int unwrap() {
    for (int depth = 0; depth < longest_chain; ++depth) {
      const int tag = peeled_tag(type_);
      std::vector<Dwarf_Die> members = members_of(type_);
      if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) || members.size() != 1) return tag;
      step_into(members.front());
    }
    return 0;
  }

  void step_into(Dwarf_Die member) {
    if (dwarf_hasattr(&member, DW_AT_bit_size) != 0) throw Error("it is a bit-field, which shares its bytes");
    access_.offsets.back() += number_of(member, DW_AT_data_member_location);
    follow(type_ = member, DW_AT_type);
  }

  bool enter(const std::string& name, int depth) {
    peeled_tag(type_);
    const std::pair before(type_, access_.offsets.back());
    for (const Dwarf_Die& member : members_of(before.first)) {
      const std::string own = name_in(member);
      if (own != name && (!own.empty() || depth > longest_chain)) continue;
      step_into(member);
      if (own == name || enter(name, depth + 1)) return true;
      std::tie(type_, access_.offsets.back()) = before;
    }
    return false;
  }

  void dereference() {
    if (unwrap() != DW_TAG_pointer_type || !follow(type_, DW_AT_type)) throw Error("that part is no typed pointer");
    access_.offsets.push_back(0);
  }

  void index(const std::string& word) {
    std::uint64_t position = 0;
    const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), position);
    if (problem != std::errc() || end != word.data() + word.size())
      throw Error(fmt::format("the index '{}' is no whole number", word));
    if (extents_.empty() && unwrap() == DW_TAG_array_type) {
      for (Dwarf_Die range : children_of(type_)) {
        const bool has_bound = dwarf_hasattr(&range, DW_AT_upper_bound) != 0;
        extents_.push_back(has_bound ? number_of(range, DW_AT_upper_bound) + 1 : number_of(range, DW_AT_count));
      }
      follow(type_, DW_AT_type);
    } else if (extents_.empty()) {
      dereference();
    }
    Dwarf_Word stride = size_of(type_);
    if (!extents_.empty()) {
      if (position >= extents_.front())
        throw Error(fmt::format("the index {} is past its {} elements", position, extents_.front()));
      extents_.erase(extents_.begin());
    }
    for (const std::uint64_t extent : extents_) stride *= extent;
    access_.offsets.back() += position * stride;
  }

  void describe() {
    using enum Type::Kind;
    Type& type = access_.type;
    const int tag = extents_.empty() ? unwrap() : DW_TAG_array_type;
    type.name = name_in(type_);
    type.size = size_of(type_);
    Dwarf_Die inner = type_;
    const bool has_inner = follow(inner, DW_AT_type);
    if (tag == DW_TAG_pointer_type) {
      type.kind = has_inner && peeled_tag(inner) == DW_TAG_subroutine_type ? function_pointer : pointer;
      if (type.kind == function_pointer) type.signature = signature_of(inner);
      type.name = type.kind == pointer ? "pointer" : "function pointer";
      return;
    }
    if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || type.size == 0 || type.size > 8)
      throw Error("it is not one number or pointer of at most 8 bytes");
    peeled_tag(inner);
    const Dwarf_Word encoding = number_of(inner, DW_AT_encoding);
    if (encoding == DW_ATE_complex_float || (encoding == DW_ATE_float && type.size < 4))
      throw Error("it is a kind of number that Culprit does not write");
    type.kind = encoding == DW_ATE_float                                      ? real
                : encoding == DW_ATE_boolean                                  ? boolean
                : encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? integer
                                                                              : unsigned_integer;
    if (type.name.empty()) type.name = "enumeration";
    for (Dwarf_Die value : children_of(type_))
      type.enumerators.emplace_back(name_in(value), static_cast<std::int64_t>(number_of(value, DW_AT_const_value)));
  }

  Dwarf_Die type_;
  std::vector<std::uint64_t> extents_;  ///< Of an array's dimensions that have no index yet.
  Access access_;
};

}  // namespace

std::string signature_of(Dwarf_Die function) {
  for (int step = 0; step < longest_chain && follow(function, DW_AT_abstract_origin);) ++step;
  const auto describe = [](Dwarf_Die die) -> std::string {
    std::optional<Dwarf_Die> type = type_of(die);
    if (!type) return "void";
    const int tag = peeled_tag(*type);
    const Dwarf_Word bytes = size_of(*type);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
      return "pointer";
    if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type)
      return tag == 0 ? "void" : fmt::format("struct{}", bytes * 8);
    return fmt::format("{}{}", number_of(*type, DW_AT_encoding) == DW_ATE_float ? "float" : "int", bytes * 8);
  };
  std::vector<std::string> parameters;
  for (Dwarf_Die child : children_of(function)) {
    if (dwarf_tag(&child) == DW_TAG_unspecified_parameters) return {};
    if (dwarf_tag(&child) == DW_TAG_formal_parameter) parameters.push_back(describe(child));
  }
  return fmt::format("{} ({})", describe(function), fmt::join(parameters, ", "));
}

Access follow_path(Dwarf_Die type, std::string_view path) { return Walk(type).along(path); }

}  // namespace culprit::symbols
