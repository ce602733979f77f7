int third(int value) { return value + 3; }
