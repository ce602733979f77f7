#include "solver/experiments/standard_input.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace culprit::solver {

bool StandardInput::mark() {
  constexpr int patience_ms = 100;
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0) return true;
  if (S_ISREG(status.st_mode)) offset_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return !S_ISFIFO(status.st_mode) || poll(&input, 1, patience_ms) <= 0 || (input.revents & POLLIN) == 0;
}

void StandardInput::rewind() const {
  if (offset_ >= 0) lseek(STDIN_FILENO, offset_, SEEK_SET);
}

}  // namespace culprit::solver
