#include <array>
#include <cstring>

#include "cli/commands.hpp"

namespace {

// muparser brings libgomp into this process. When it loads, libgomp obeys OMP_PROC_BIND and its like by binding us to
// one core, which the user's program would inherit. So those variables are misspelt until main.
constinit std::array<char*, 256> hidden{};
constexpr char lower_case = 'a' - 'A';

void hide_openmp_settings(int /*count*/, char** /*words*/, char** environment) {
  std::size_t used = 0;
  for (char** entry = environment; *entry != nullptr && used < hidden.size(); ++entry) {
    if (std::strncmp(*entry, "OMP_", 4) != 0 && std::strncmp(*entry, "GOMP_", 5) != 0) continue;
    hidden[used++] = *entry;
    **entry |= lower_case;
  }
}

[[gnu::section(".preinit_array"), gnu::used]] constexpr auto* before_libraries = &hide_openmp_settings;

}  // namespace

int main(int count, char** words) {
  for (char* entry : hidden) {
    if (entry != nullptr) *entry &= ~lower_case;
  }
  return culprit::cli::run({words + 1, words + count});
}
