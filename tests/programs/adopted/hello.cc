#include <iostream>

extern "C" int answer();

int main() { std::cout << "hello " << answer() << std::endl; }
