/* Follows its arguments, in pairs: how to load a library and which, or "run" or "close" and a library that is loaded.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int mode_named(const char* name) {
  if (strcmp(name, "lazy") == 0) return RTLD_LAZY;
  if (strcmp(name, "global") == 0) return RTLD_NOW | RTLD_GLOBAL;
  if (strcmp(name, "deep") == 0) return RTLD_NOW | RTLD_DEEPBIND;
  return strcmp(name, "local") == 0 ? RTLD_NOW : RTLD_LAZY | RTLD_NOLOAD;
}

int main(int count, char** words) {
  for (int i = 1; i + 1 < count; i += 2) {
    void* library = dlopen(words[i + 1], mode_named(words[i]));
    if (library == NULL) return puts(dlerror());
    if (strcmp(words[i], "run") == 0) printf("%d\n", ((int (*)(void))dlsym(library, "run"))());
    if (mode_named(words[i]) & RTLD_NOLOAD) dlclose(library);
    if (strcmp(words[i], "close") == 0) dlclose(library);
  }
}
