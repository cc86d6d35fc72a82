find_package(PkgConfig REQUIRED)
pkg_check_modules(margay_jit_hash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

margay_folder(jit USES sched session LINKS PkgConfig::margay_jit_hash)
get_target_property(sources margay_jit SOURCES)
list(FILTER sources EXCLUDE REGEX "/backend/")
set_target_properties(margay_jit PROPERTIES SOURCES "${sources}")

# Only the helper needs LLVM, and only its C interface, which stays the same from release to release.
option(MARGAY_JIT "Build the compiler for long-running kernels, if LLVM 19 or newer is installed" ON)
find_program(MARGAY_LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)
if(MARGAY_JIT AND MARGAY_LLVM_CONFIG)
  foreach(question version includedir libdir)
    execute_process(COMMAND ${MARGAY_LLVM_CONFIG} --${question} OUTPUT_VARIABLE llvm_${question} OUTPUT_STRIP_TRAILING_WHITESPACE)
  endforeach()
  find_library(llvm_library LLVM PATHS ${llvm_libdir} NO_DEFAULT_PATH NO_CACHE)
endif()
if(NOT llvm_version VERSION_GREATER_EQUAL 19 OR NOT llvm_library OR NOT EXISTS ${llvm_includedir}/llvm-c/Core.h)
  message(STATUS "Building without LLVM: every kernel will be interpreted")
  file(CONFIGURE OUTPUT no_formulas.cpp CONTENT [[
#include "jit/formulas.h"
std::span<const margay::jit::Formula> margay::jit::all_formulas() { return {}; }
]])
  target_sources(margay_jit PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/no_formulas.cpp)
  return()
endif()

add_executable(margay_extract_formulas backend/extract_formulas.cpp backend/straighten.cpp)
add_executable(margay_compiler backend/main.cpp backend/flatten.cpp backend/orphan.cpp cache.cpp)
foreach(target margay_extract_formulas margay_compiler)
  target_include_directories(${target} SYSTEM PRIVATE ${llvm_includedir})
  target_link_libraries(${target} PRIVATE margay_options fmt::fmt ${llvm_library})
  margay_compile_by_directory(${target})
endforeach()
target_link_libraries(margay_compiler PRIVATE margay_session PkgConfig::margay_jit_hash)

# LLVM reads the IR of a Clang that is no newer. With any other compiler there are no formulas.
string(REGEX MATCH "^[0-9]+" clang_major ${CMAKE_CXX_COMPILER_VERSION})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND clang_major VERSION_LESS_EQUAL llvm_version)
  set(isa_objects $<TARGET_OBJECTS:margay_isa>)
endif()
add_custom_command(OUTPUT all_formulas.cpp COMMAND margay_extract_formulas all_formulas.cpp ${isa_objects}
  DEPENDS margay_extract_formulas margay_isa COMMAND_EXPAND_LISTS)
add_library(margay_formulas STATIC ${CMAKE_CURRENT_BINARY_DIR}/all_formulas.cpp)
target_link_libraries(margay_formulas PRIVATE margay_options)
target_link_libraries(margay_jit PUBLIC margay_formulas)

set_target_properties(margay_compiler PROPERTIES OUTPUT_NAME margay-jit INSTALL_RPATH_USE_LINK_PATH ON
  RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${MARGAY_LIBRARY_FOLDER}>)
add_dependencies(margay_loaded margay_compiler)
if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS margay_compiler RUNTIME DESTINATION ${MARGAY_LIBRARY_FOLDER} COMPONENT margay)
endif()
