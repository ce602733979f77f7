// Cancellation and exceptions pass through wrappers, and run the destructors beyond them.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;

struct Witness {
  Witness() { pthread_mutex_lock(&mutex); }
  ~Witness() { std::printf("unwound %d\n", pthread_mutex_unlock(&mutex)); }
};

void* wait_for_ever(void* in_sleep) {
  const Witness witness;
  while (true) {
    if (in_sleep != nullptr) {
      sleep(100);
    } else {
      pthread_cond_wait(&never, &mutex);
    }
  }
}

ssize_t refuse(void* /*cookie*/, char* /*data*/, size_t /*size*/) { throw std::runtime_error("from inside fread"); }

}  // namespace

int main() {
  for (void* in_sleep : {static_cast<void*>(nullptr), static_cast<void*>(&mutex)}) {
    pthread_t thread{};
    pthread_create(&thread, nullptr, wait_for_ever, in_sleep);
    usleep(20000);
    pthread_cancel(thread);
    void* result = nullptr;
    pthread_join(thread, &result);
    std::printf("cancelled %d\n", static_cast<int>(result == PTHREAD_CANCELED));
  }
  try {
    char byte = 0;
    std::printf("%zu\n", std::fread(&byte, 1, 1, fopencookie(nullptr, "r", {refuse, nullptr, nullptr, nullptr})));
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
}
