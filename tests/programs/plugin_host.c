/* Loads each plug-in by a name that only its own run path finds, runs it, and unloads it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    void* plugin = dlopen(words[i], RTLD_NOW | RTLD_LOCAL);
    if (plugin == NULL) return 1;
    int (*run)(void) = (int (*)(void))dlsym(plugin, "run");
    printf("%d\n", run());
    dlclose(plugin);
  }
}
