/* A client sends each request's header and body apart, so the kernel holds the body back until the header is
   acknowledged. */

#include <arpa/inet.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

SEPARATE static void answer(int connection) {
  char request[32];
  while (recv(connection, request, sizeof request, MSG_WAITALL) > 0) {
    COMPUTE(2000);
    send(connection, request, 8, 0);
  }
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, (struct sockaddr*)&address, size) != 0 || listen(listener, 1) != 0) return 1;
  getsockname(listener, (struct sockaddr*)&address, &size);
  if (fork() == 0) {
    answer(accept(listener, NULL, NULL));
    return 0;
  }
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  if (connection < 0 || connect(connection, (struct sockaddr*)&address, size) != 0) return 1;
  char bytes[32] = {0};
  for (int request = 0; request < 12; ++request) {
    send(connection, bytes, 4, 0);
    send(connection, bytes, 28, 0);
    recv(connection, bytes, 8, 0);
  }
  close(connection);
  wait(NULL);
}
