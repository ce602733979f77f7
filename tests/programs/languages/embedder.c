/* Loads the Python library that argv[1] names, and has it run a loop. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char** argv) {
  void* python = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
  if (python == NULL) return 1;
  ((void (*)(void))dlsym(python, "Py_Initialize"))();
  return ((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(
      "def count():\n  for _ in range(20000000): pass\ncount()\n");
}
