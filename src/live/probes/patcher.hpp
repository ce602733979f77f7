#pragma once

// Puts probes into a process and takes them out. All that it knows is in a ledger in the process itself. So several
// Culprits can share a probe, memory is used again, and what a killed one has left is removed by the next.

#include <set>
#include <variant>

#include "live/probes/detour.hpp"
#include "live/stop.hpp"

namespace culprit::live {

/// Where a probe is: at a function's entry, or at the head of a loop.
struct Spot {
  std::uint64_t address = 0;
  bool is_loop = false;
  auto operator<=>(const Spot&) const = default;
};

/// What it does, as bits. Every probe counts.
enum Want : std::uint16_t { counts = 1, times = 2, notes = 4 };
using Wants = std::map<Spot, unsigned>;

class Patcher {
 public:
  struct Place {
    std::uint64_t region = 0;
    std::uint32_t cell = 0;  ///< Its offset in a slot.
  };

  /// `serial` tells apart the users in this process of ours.
  Patcher(const Process& process, const Image& image, std::uint16_t serial)
      : process_(process), image_(image), serial_(serial) {}

  /// Throws Unsafe if such a probe cannot be made. Changes nothing.
  void check(Spot spot, unsigned wants);
  /// Of the function around the address. Throws Unsafe.
  const Body& body_at(std::uint64_t address);

  /// Makes these our only probes. Returns for how long the program was stopped. Throws Unsafe.
  Ns apply(const Wants& wanted);
  /// Whether the process has probes of ours, perhaps from its parent, or of a Culprit that is dead.
  [[nodiscard]] bool needs_cleaning() const;

  [[nodiscard]] const std::map<Spot, Place>& places() const { return places_; }
  /// Where in a thread's control block its id is, or 0.
  [[nodiscard]] std::uint64_t id_offset() const { return id_offset_; }
  /// What an address in our code stands for: an instruction of the program, or a probe.
  [[nodiscard]] std::variant<std::monostate, std::uint64_t, Spot> explain(const wire::Registers& registers) const;

 private:
  struct User {
    std::int32_t process;
    std::uint16_t serial, wants;
  };
  struct Point {
    std::uint64_t address, function, is_loop;
    std::array<User, 5> users;
  };
  struct Plan {
    std::uint64_t function, hash, code, code_bytes, patch_count, is_installed;
  };
  struct Region {
    std::uint64_t base = 0;
    std::vector<Point> points;
    std::vector<Plan> plans;
  };

  [[nodiscard]] std::vector<Region> read_regions(const std::vector<Area>& areas) const;
  [[nodiscard]] std::vector<Patch> patches_of(const Plan& plan) const;
  /// Throws Unsafe unless the process has the function as its file does, but for the patches in the ledgers.
  void compare_with_file(const Body& body, const std::vector<Area>& areas) const;
  [[nodiscard]] bool is_ours(const User& user) const;
  void inspect_threads(const Stop& stop);
  Region make_region(Stop& stop, const Loaded& near);
  void enrol(Stop& stop, std::vector<Region>& regions, Spot spot, unsigned wants);
  void save(const Region& region) const;
  HookSites hook_sites_for(const Region& region, std::uint64_t function);
  void reconcile(Stop& stop, Region& region, std::uint64_t function);
  void remove(Stop& stop, const Region& region, Plan& plan) const;
  void install(Stop& stop, const Region& region, Plan& plan, const Detour& detour);

  const Process& process_;
  const Image& image_;
  std::uint16_t serial_;
  std::map<std::uint64_t, std::pair<std::shared_ptr<Module>, Body>> bodies_;
  std::map<Spot, Place> places_;
  std::map<std::uint64_t, Detour::Stretch> stretches_;
  std::uint64_t id_offset_ = 0;
};

}  // namespace culprit::live
