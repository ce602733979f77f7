// Makes a wrapper for each row of wire/mpi_functions.hpp, with the signature that this MPI's header gives it.

#include "runtime/mpi/shim/groups.hpp"
#include "runtime/mpi/shim/messages.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::runtime::mpi {
namespace {

template <class Handler, class Signature>
struct Wrapper;

template <class Handler, class... Arguments>
struct Wrapper<Handler, int(Arguments...)> {
  [[gnu::noinline]] static int handle(const Origin& origin, unsigned slot, Arguments... arguments) {
    auto* real = reinterpret_cast<int (*)(Arguments...)>(library.host.real[slot]);
    Invocation<Arguments...> call(origin, real, static_cast<std::uint16_t>(slot / forms), arguments...);
    return library.is_started || std::is_same_v<Handler, Init> ? Handler::handle(call) : call.pass();
  }

  template <unsigned slot>
  static int entry(Arguments... arguments) {
    const Origin origin = CULPRIT_HERE;
    return handle(origin, slot, arguments...);
  }

  /// MPI_ leads to the next MPI_, so that a profiling library which the program is linked with still sees the call.
  template <wire::MpiFunction function, bool large>
  static void install(void** slots) {
    constexpr unsigned plain = slot_of(static_cast<unsigned>(function), false, large);
    constexpr unsigned profiled = slot_of(static_cast<unsigned>(function), true, large);
    slots[plain] = reinterpret_cast<void*>(&entry<plain>);
    slots[profiled] = reinterpret_cast<void*>(&entry<profiled>);
  }
};

}  // namespace

#define INSTALL_FORM(name, symbol, large, ...) \
  Wrapper<__VA_ARGS__, decltype(symbol)>::install<wire::MpiFunction::name, large>(slots);
#define INSTALL_LARGE_0(...)
#if MPI_VERSION >= 4
#define INSTALL_LARGE_1(name, ...) INSTALL_FORM(name, MPI_##name##_c, true, __VA_ARGS__)
#else
#define INSTALL_LARGE_1(...)
#endif
#define INSTALL(name, large, ...) \
  INSTALL_FORM(name, MPI_##name, false, __VA_ARGS__) INSTALL_LARGE_##large(name, __VA_ARGS__)

extern "C" [[gnu::visibility("default")]] bool culprit_mpi_shim_v1(const Host& host, void** slots) {
  if (!open_library(host)) return false;
  CULPRIT_MPI_FUNCTIONS(INSTALL)
  return true;
}

}  // namespace culprit::runtime::mpi
