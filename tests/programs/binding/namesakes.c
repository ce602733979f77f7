/* A library that uses names of glibc's for things of its own, as old C code does. */
int pause = 40;

int getline(int first, int second, int third) { return first + second + third; }

int main(void) {
  ++pause;
  return getline(pause, 0, 1);
}
