#pragma once

#include <array>
#include <limits>
#include <unordered_map>
#include <vector>

#include "base/units.hpp"
#include "record/loads.hpp"
#include "record/modules.hpp"

namespace culprit::record {

struct Mapping {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t bias;
  Module* module;
  Ns from_ns;  ///< When it was first known. It may be older.
  Ns until_ns = std::numeric_limits<Ns>::max();
  bool is_copy = false;  ///< It is some of the module's code, and the rest of the module is not around it.
};

/// What each process had mapped, and when. The runtime, perf events and /proc each tell a part of it.
class AddressSpaces {
 public:
  /// With `live`, an unknown address is looked up in /proc.
  AddressSpaces(Modules& modules, wire::Rows& rows, bool live) : modules_(modules), rows_(rows), live_(live) {}

  void map_module(std::uint32_t process, Module* module, std::uint64_t bias, Ns time_ns, bool is_program = false);
  /// Takes in one executable mapping, as it is made.
  void map_code(std::uint32_t process, const Area& area, Ns time_ns);
  void unmap(std::uint32_t process, std::uint64_t address, Ns time_ns);
  void forked(std::uint32_t process, std::uint32_t parent, Ns time_ns);
  void replaced(std::uint32_t process, Ns time_ns);

  /// For a process of which no more records will come. It stays while a child may need it.
  [[nodiscard]] bool forget(std::uint32_t process);

  /// And when it forked; or 0.
  std::pair<std::uint32_t, Ns> parent_of(std::uint32_t process) {
    return {spaces_[process].parent, spaces_[process].forked_ns};
  }

  /// The result lasts until the next call.
  const Mapping* find(std::uint32_t process, std::uint64_t address, Ns time_ns, bool is_code = true);

  /// A number for an address in memory that processes share, equal in all of them; otherwise the address.
  std::uint64_t identify(std::uint32_t process, std::uint64_t address);

  /// The same for any address that a sample may hold. It reads /proc only now and then.
  std::uint64_t identify_known(std::uint32_t process, std::uint64_t address);

 private:
  struct Region {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t shared_identity;  ///< Of its first byte, or 0 if it is private.
  };
  struct Space {
    std::vector<Mapping> mappings;
    std::vector<Region> regions;
    std::vector<Area> files;  ///< As /proc last gave them.
    std::uint32_t parent = 0;
    Ns forked_ns = 0;
    /// When the map was last read, and for how long not to read it again: for regions, and for modules.
    std::array<Ns, 2> read_ns{};
    std::array<Ns, 2> pause_ns{};
    bool awaits_program = false;            ///< The next module that it loads is the program that it has become.
    int children = 0;                       ///< That may still use its mappings.
    std::array<std::uint32_t, 64> hints{};  ///< The mappings that were last found, by a few bits of the address.
  };

  /// False if it was known.
  bool add(std::uint32_t process, const Mapping& added);
  void add_copy(std::uint32_t process, const Placement& copy, Ns time_ns);
  [[nodiscard]] bool is_loading(std::uint32_t process, const Area& area, const Placement& code, Ns time_ns);
  void map_all(std::uint32_t process, const std::vector<Area>& areas, Ns time_ns);
  const Mapping* find_known(std::uint32_t process, std::uint64_t address, Ns time_ns);
  const Region* find_region(std::uint32_t process, std::uint64_t address);
  /// Finding the modules takes far longer than finding the regions.
  bool read_proc(std::uint32_t process, bool wants_modules);

  Modules& modules_;
  wire::Rows& rows_;
  bool live_;
  std::unordered_map<std::uint32_t, Space> spaces_;
};

}  // namespace culprit::record
