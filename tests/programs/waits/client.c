/* Asks the service on the loopback port argv[1] one thing after another. With "poll", it waits in that. */
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "work.h"

SEPARATE static void look_up(int service, int polls) {
  char word = 0;
  if (write(service, &word, 1) != 1) abort();
  if (polls) poll(&(struct pollfd){service, POLLIN, 0}, 1, -1);
  if (read(service, &word, 1) != 1) abort();
}

int main(int argc, char** argv) {
  const struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int service = socket(AF_INET, SOCK_STREAM, 0);
  if (service < 0 || connect(service, (const struct sockaddr*)&address, sizeof address) != 0) abort();
  for (int i = 0; i < 30; ++i) {
    look_up(service, strcmp(argv[argc - 1], "poll") == 0);
    COMPUTE(2000);
  }
}
