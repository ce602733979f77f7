#pragma once

#include "live/image.hpp"
#include "live/pipe.hpp"

namespace culprit::live {

/// The real gdb, through its machine interface. The program stands still while this exists. Failures are Errors.
class Debugger {
 public:
  Debugger(const Process& process, const Image& image);
  ~Debugger();
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;

  /// Throws an Error if gdb is not installed.
  static void require();

  /// Returns the function's result, as gdb prints it.
  std::string call(const std::string& expression);
  void load(const std::string& library);
  /// Returns what the command printed.
  std::string command(const std::string& line, Ns patience);
  /// Takes commands from the user, until they quit or their input ends.
  void converse(int input, int output);

 private:
  struct Answer {
    bool is_done = false;
    std::string fields;  ///< Of the result record.
    std::string printed;
  };

  Answer ask(const std::string& request, Ns patience);
  Answer insist(const std::string& request, const std::string& purpose);
  std::string evaluate(const std::string& expression, const std::string& thread = "");
  std::vector<std::string> threads();
  void mend_calls();
  void choose_thread();

  const Process& process_;
  const Image& image_;
  Pipe gdb_;
  int token_ = 0;
};

}  // namespace culprit::live
