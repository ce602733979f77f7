// Both threads take their own shared_ptr to the tariff for each call that they price. The tariff never changes, but its
// use count does. The fix takes a reference.

#include <array>
#include <memory>
#include <thread>
#include <type_traits>

#include "work.h"

namespace {

using Tariff = std::shared_ptr<const std::array<unsigned, 24>>;
using Handle = std::conditional_t<FIXED != 0, const Tariff&, const Tariff>;

}  // namespace

SEPARATE static unsigned price_call(const Tariff& current, unsigned call) {
  Handle tariff = current;  // planted: true_sharing in price_call NOLINT(performance-unnecessary-copy-*)
  const unsigned minutes = 1 + call * call % 59;
  return minutes * ((*tariff)[call % 24] + (*tariff)[(call + minutes) % 24]);
}

int main() {
  const Tariff tariff = std::make_shared<const std::array<unsigned, 24>>();
  const auto bill = [&tariff] {
    [[maybe_unused]] volatile unsigned last = 0;
    for (unsigned call = 0; call < 20'000'000; ++call) last = price_call(tariff, call);
  };
  const std::jthread north(bill);
  const std::jthread south(bill);
}
