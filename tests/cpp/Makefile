# The C++ unit tests, with assertions. They need the doctest header and Eigen
# 3.4, and not R. docs/platforms.md lists each platform's tools.
#   make -C tests/cpp                    with AddressSanitizer and UBSan
#   make -C tests/cpp PLATFORM=windows   or clang, or aarch64
PLATFORM ?= native
SOURCE = ../../src
BUILD = build/$(PLATFORM)
EIGEN ?= $(shell R_LIBS=../../.rlib Rscript -e 'cat(system.file("include", package = "RcppEigen"))')
DOCTEST ?= /usr/include/doctest

# The package's sources get R's optimisation, on which vector spills and fused
# multiply-adds depend. The tests' own files are never optimised.
OPTIMISATION = -O2
PROGRAM = $(BUILD)/tests
OBJDUMP = objdump
ifeq ($(PLATFORM),native)
  OPTIMISATION = -O0
  PLATFORM_FLAGS = -fsanitize=address,undefined -fno-sanitize-recover=all
else ifeq ($(PLATFORM),clang)
  CXX = clang++
else ifeq ($(PLATFORM),aarch64)
  CXX = aarch64-linux-gnu-g++
  PLATFORM_FLAGS = -static
  EMULATOR = qemu-aarch64
  OBJDUMP = aarch64-linux-gnu-objdump
else ifeq ($(PLATFORM),windows)
  CXX = x86_64-w64-mingw32-g++-posix
  PLATFORM_FLAGS = -static -Wa,-mbig-obj
  PROGRAM = $(BUILD)/tests.exe
  EMULATOR = WINEPREFIX=$(abspath $(BUILD))/wine WINEDEBUG=-all wine
  OBJDUMP = x86_64-w64-mingw32-objdump
else
  $(error PLATFORM must be native, clang, aarch64 or windows, not $(PLATFORM))
endif

FLAGS := -std=c++17 -MMD -pthread -Wno-psabi $(PLATFORM_FLAGS) -I$(SOURCE) \
  -isystem $(EIGEN) -isystem build/include -D_GLIBCXX_ASSERTIONS \
  -DEIGEN_MAX_ALIGN_BYTES=64 -DEIGEN_MAX_STATIC_ALIGN_BYTES=0 \
  -DEIGEN_STACK_ALLOCATION_LIMIT=16384

VPATH = $(SOURCE)/units $(SOURCE)/linalg/simd
UNITS = $(filter-out bindings.cpp,$(notdir $(wildcard $(SOURCE)/units/*.cpp)))
VECTOR_OBJECTS = $(BUILD)/avx2.o $(BUILD)/avx512.o
TEST_OBJECTS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp))
OBJECTS = $(UNITS:%.cpp=$(BUILD)/%.o) $(BUILD)/plain.o $(VECTOR_OBJECTS) \
  $(TEST_OBJECTS)
$(TEST_OBJECTS): OPTIMISATION = -O0
$(VECTOR_OBJECTS): FLAGS += -fPIC

test: $(PROGRAM) check-instructions
	$(EMULATOR) $(PROGRAM)

check-instructions: $(BUILD)/vector_kernels.so
	$(OBJDUMP) --disassemble --no-show-raw-insn $< | awk -f check_instructions.awk

# Linking merges the functions' sections, in whose number objdump is quadratic.
$(BUILD)/vector_kernels.so: $(VECTOR_OBJECTS)
	$(CXX) -shared $^ -o $@

$(PROGRAM): $(OBJECTS)
	$(CXX) $(FLAGS) $^ -o $@

$(BUILD)/%.o: %.cpp Makefile | $(BUILD) build/include/doctest
	$(CXX) $(OPTIMISATION) $(FLAGS) -c $< -o $@

# A cross compiler must find doctest, and none of the host's other headers.
build/include/doctest: | build/include
	ln -s $(DOCTEST) $@

$(BUILD) build/include:
	mkdir -p $@

.PHONY: test check-instructions
-include $(BUILD)/*.d
