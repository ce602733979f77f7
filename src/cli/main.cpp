#include "cli/commands.hpp"

int main(int count, char** words) { return culprit::cli::run({words + 1, words + count}); }
