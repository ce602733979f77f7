// Stand-ins for libdl and libpthread, for the linker alone. They name the functions that the runtime calls and that
// glibc had there before 2.34.

#define DEFINE(name) \
  void name(void) {}

#ifdef STANDS_FOR_dl
DEFINE(dlerror)
DEFINE(dlopen)
DEFINE(dlsym)
#else
DEFINE(pthread_attr_getstacksize)
DEFINE(pthread_key_create)
DEFINE(pthread_setspecific)
DEFINE(sem_getvalue)
#endif
