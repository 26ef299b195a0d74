#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "runtime/execution.h"

// Runs every test once per instruction set, on two threads.
int main(int argc, char** argv) {
  int status = 0;
  for (const std::string& name : metaridge::list_instruction_sets()) {
    std::cout << "Instruction set: " << name << std::endl;
    const metaridge::ExecutionScope scope(
        {2, &metaridge::select_kernels(name)});
    status |= doctest::Context(argc, argv).run();
  }
  return status;
}
