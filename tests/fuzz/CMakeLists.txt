# libFuzzer programs for the parsers, under AddressSanitizer and UBSan. `./dev fuzz` builds and runs them.
# The folder that they go to holds all that they need, and can be copied to a larger machine.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Instrumented.cmake)

set(folder ${PROJECT_BINARY_DIR}/fuzz)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_custom_target(fuzzers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gather ${folder} VERBATIM)

# margay_fuzzer(NAME pattern...): NAME.cpp, with these parts of src/ instrumented. Its seeds are in seeds/NAME/.
function(margay_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  margay_instrument(fuzz_${name} fuzz FLAGS ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS SOURCES ${ARGN})
  target_link_options(fuzz_${name} PRIVATE ${sanitizers} LINKER:--as-needed)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

margay_fuzzer(dwarf debug/symbols/[dhlmt]* debug/values/* ptx)
margay_fuzzer(elf image attach/libraries)
margay_fuzzer(expression debug/symbols/[dhlmt]* debug/values/*)
margay_fuzzer(fat_binary image)
margay_fuzzer(gdb_record cli/debug/host/gdb_record)
margay_fuzzer(lowering program ptx)
margay_fuzzer(ptx ptx)
margay_fuzzer(result check/records cli/results cli/formats session/json)
margay_fuzzer(suppressions check/suppressions)
