// A pipeline of three stages, whose middle one takes five times as long as the others. The fix makes it keep pace.

#include <thread>

#include "channel.hpp"
#include "work.h"

namespace {

constexpr int frames = 200;

SEPARATE void decode() { COMPUTE(500); }

SEPARATE void denoise() {
  COMPUTE(FIXED ? 500 : 2500);  // planted: slow_stage in denoise
}

SEPARATE void encode() { COMPUTE(250); }

}  // namespace

int main() {
  Channel decoded(16);
  Channel filtered(16);
  const std::jthread decoder([&] {
    for (int frame = 0; frame < frames; ++frame) {
      decode();
      decoded.push(frame);
    }
  });
  const std::jthread filter([&] {
    for (int frame = 0; frame < frames; ++frame) {
      decoded.pop();
      denoise();
      filtered.push(frame);
    }
  });
  for (int frame = 0; frame < frames; ++frame) {
    filtered.pop();
    encode();
  }
}
