# A second tree in build/addresses, in which the folders that touch the memory behind allocations have AddressSanitizer,
# and that memory has guard pages. `./dev addresses` builds it and runs the conformance programs.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Instrumented.cmake)

set(tree ${PROJECT_BINARY_DIR}/addresses)

add_library(addresses_core MODULE EXCLUDE_FROM_ALL $<TARGET_OBJECTS:margay_core>)
margay_instrument(addresses_core addresses FLAGS -fsanitize=address -gline-tables-only -O0 -DMARGAY_GUARD_PAGES
  SOURCES device exec memory sched texture)
foreach(folder device exec memory sched texture)
  margay_compile_by_directory(margay_${folder}_addresses)
endforeach()
target_link_libraries(addresses_core PRIVATE $<TARGET_PROPERTY:margay_core,LINK_LIBRARIES>)
target_link_options(addresses_core PRIVATE $<TARGET_PROPERTY:margay_core,LINK_OPTIONS> -fsanitize=address -shared-libsan)
set_target_properties(addresses_core PROPERTIES LINKER_LANGUAGE CXX)

add_custom_target(addresses_tree
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_BINARY_DIR}/bin ${tree}/bin
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_BINARY_DIR}/lib ${tree}/lib
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:addresses_core> ${tree}/${MARGAY_LIBRARY_FOLDER}/libmargay.so
  DEPENDS margay addresses_core VERBATIM)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-x86_64.so
  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_target(addresses
  COMMAND ${CMAKE_COMMAND} -E env MARGAY=${tree}/bin/margay ASAN_RUNTIME=${runtime} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e
          ${MARGAY_PYTEST} -q ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS addresses_tree USES_TERMINAL VERBATIM)
