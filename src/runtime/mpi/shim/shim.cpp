// The wrappers for one MPI, built once for each. A wrapper hands an Invocation (invocation.hpp) to its handler in
// messages.hpp or groups.hpp, which reaches the real library through library.hpp.
//
// Makes a wrapper for each row of wire/mpi_functions.hpp, with the signature that this MPI's header gives it or,
// where the header is too old, that of the standard.

#include "runtime/mpi/shim/groups.hpp"
#include "runtime/mpi/shim/messages.hpp"
#include "runtime/mpi/shim/signatures.hpp"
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
    if (library.host.real[plain] != nullptr) slots[plain] = reinterpret_cast<void*>(&entry<plain>);
    if (library.host.real[profiled] != nullptr) slots[profiled] = reinterpret_cast<void*>(&entry<profiled>);
  }
};

}  // namespace

#define INSTALL_FORM(name, signature, large, ...) \
  Wrapper<__VA_ARGS__, signature>::install<wire::MpiFunction::name, large>(slots);
#if MPI_VERSION >= 4
#define INSTALL_LARGE(name, ...) INSTALL_FORM(name, decltype(MPI_##name##_c), true, __VA_ARGS__)
#elif defined(OPEN_MPI)
#define INSTALL_LARGE(name, ...) INSTALL_FORM(name, Variants<decltype(MPI_##name)>::Large, true, __VA_ARGS__)
#else
#define INSTALL_LARGE(...)
#endif
#define INSTALL_0(name, ...) INSTALL_FORM(name, decltype(MPI_##name), false, __VA_ARGS__)
#define INSTALL_1(name, ...) INSTALL_0(name, __VA_ARGS__) INSTALL_LARGE(name, __VA_ARGS__)
#define INSTALL_2(name, ...) INSTALL_FORM(name, decltype(MPI##name), false, __VA_ARGS__)
#define INSTALL(name, forms, ...) INSTALL_##forms(name, __VA_ARGS__)

extern "C" [[gnu::visibility("default")]] bool culprit_mpi_shim_v1(const Host& host, void** slots) {
  if (!open_library(host)) return false;
  CULPRIT_MPI_FUNCTIONS(INSTALL)
  return true;
}

}  // namespace culprit::runtime::mpi
