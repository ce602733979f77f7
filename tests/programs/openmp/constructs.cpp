// Every construct, for its results alone.
#include <omp.h>

#include <array>
#include <cstdio>
#include <numeric>
#include <string>

namespace {

struct alignas(256) Wide {
  std::array<long, 600> values{};
};

long fibonacci(int n) {
  if (n < 2) return n;
  long a = 0;
  long b = 0;
#pragma omp task shared(a) if (n > 8)
  a = fibonacci(n - 1);
#pragma omp task shared(b) final(n < 6)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

long loops() {
  long sum = 0;
  std::array<long, 100> prefix{};
#pragma omp parallel reduction(+ : sum)
  {
#pragma omp for schedule(dynamic, 3) nowait
    for (int i = 0; i < 100; ++i) sum += i;
#pragma omp for schedule(guided)
    for (unsigned long long i = 0; i < prefix.size(); ++i) sum += static_cast<long>(i);
#pragma omp for schedule(runtime) ordered
    for (int i = 1; i < 100; ++i) {
#pragma omp ordered
      prefix[i] = prefix[i - 1] + i;
    }
#pragma omp for ordered(1)
    for (int i = 1; i < 100; ++i) {
#pragma omp ordered depend(sink : i - 1)
      prefix[i] += prefix[i - 1];
#pragma omp ordered depend(source)
    }
    int copied = 0;
#pragma omp single copyprivate(copied)
    copied = 7;
#pragma omp sections
    {
      sum += copied;
#pragma omp section
      sum += 2;
    }
  }
  return sum + prefix.back();
}

long tasks() {
  long sum = 0;
  long chain = 1;
  Wide wide;
  std::iota(wide.values.begin(), wide.values.end(), 0);
  std::string text(100, 'x');
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < 20; ++i) {
#pragma omp task depend(inout : chain) firstprivate(wide, text)
      chain = (chain * 3 + wide.values[i] + static_cast<long>(text.size())) % 1000003;
    }
#pragma omp taskwait depend(in : chain)
#pragma omp taskloop grainsize(7) reduction(+ : sum)
    for (long i = 0; i < 1000; ++i) sum += i;
#pragma omp taskloop num_tasks(5) firstprivate(text)
    for (unsigned long long i = 0; i < text.size(); ++i) {
#pragma omp atomic
      sum += text[i];
    }
    omp_event_handle_t event{};
#pragma omp task detach(event)
    omp_fulfill_event(event);
#pragma omp taskgroup
    sum += fibonacci(20);
  }
#pragma omp parallel
  {
#pragma omp taskwait depend(in : chain)
  }
#pragma omp parallel reduction(task, + : sum) num_threads(2)
#pragma omp task in_reduction(+ : sum) untied
  ++sum;
  return sum + chain;
}

long nest(int depth) {
  long count = 0;
#pragma omp parallel num_threads(depth > 6 ? 2 : 1) reduction(+ : count)
  {
    count += depth > 0 ? nest(depth - 1) : 1;
#pragma omp barrier
  }
  return count;
}

long locks() {
  long double total = 0;
  long guarded = 0;
  omp_lock_t lock;
  omp_nest_lock_t nested;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nested);
  for (int round = 0; round < 300; ++round) {
#pragma omp parallel num_threads(1 + round % 4)
    {
#pragma omp atomic
      total += 1;
      while (omp_test_lock(&lock) == 0) continue;
      omp_set_nest_lock(&nested);
      guarded += omp_test_nest_lock(&nested);
      omp_unset_nest_lock(&nested);
      omp_unset_nest_lock(&nested);
      omp_unset_lock(&lock);
    }
  }
  return guarded + static_cast<long>(total);
}

}  // namespace

int main() {
  omp_set_max_active_levels(3);
  std::printf("%ld %ld %ld %ld\n", loops(), tasks(), nest(9), locks());
}
