#pragma once

// Loading the runtime can take as long as a small program runs. So once starting processes is over the budget, most
// runs of a program that has always been brief go without it. Perf events still give their lives and their samples.
//
// A run is brief if it is over within milliseconds, and has no thread, child, pipe, socket or wait for the runtime to
// see.

namespace culprit::runtime {

/// At the end of a process: counts it for or against its program.
void judge_brevity();

/// Before a process replaces its program, or starts another.
void note_company();

/// Whether this start of the program should go without the runtime. Safe in a vfork child.
bool is_spared(const char* program);

}  // namespace culprit::runtime
