# The unit tests, and a second tree in build/threads, with ThreadSanitizer. `./dev threads` builds and runs them.
#
# The instruction handlers are left plain: they touch the guest's memory, whose races are the guest's own.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/Instrumented.cmake)

set(tree ${PROJECT_BINARY_DIR}/threads)
set(flags -fsanitize=thread -gline-tables-only -O0)

set(threaded api base card check debug device devrt hostcode jit/[chjmpr]* memory profile/collect/* program sched session
  exec/block exec/cluster exec/environment exec/launch exec/warp)

file(GLOB unit_tests CONFIGURE_DEPENDS ../unit/*/*.cpp)
find_package(GTest REQUIRED)
add_executable(threads_unit EXCLUDE_FROM_ALL ${unit_tests})
margay_instrument(threads_unit threads FLAGS ${flags} SOURCES ${threaded})
target_include_directories(threads_unit PRIVATE ../unit)
target_compile_definitions(threads_unit PRIVATE MARGAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(threads_unit PRIVATE GTest::gmock_main)
target_link_options(threads_unit PRIVATE -fsanitize=thread)
set_target_properties(threads_unit PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(threads_core MODULE EXCLUDE_FROM_ALL)
margay_instrument(threads_core threads FLAGS ${flags} SOURCES ${threaded})
# After the instrumented objects, so that the linker keeps their copies of templates such as shared_ptr's.
target_link_libraries(threads_core PRIVATE $<TARGET_OBJECTS:margay_core> $<TARGET_PROPERTY:margay_core,LINK_LIBRARIES>)
target_link_options(threads_core PRIVATE $<TARGET_PROPERTY:margay_core,LINK_OPTIONS> -fsanitize=thread -shared-libsan)
set_target_properties(threads_core PROPERTIES LINKER_LANGUAGE CXX)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.tsan-x86_64.so
  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_target(threads
  COMMAND ${CMAKE_COMMAND} -E env TSAN_OPTIONS=halt_on_error=1 $<TARGET_FILE:threads_unit> --gtest_brief=1
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_BINARY_DIR}/bin ${tree}/bin
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_BINARY_DIR}/lib ${tree}/lib
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:threads_core> ${tree}/${MARGAY_LIBRARY_FOLDER}/libmargay.so
  # The helper's date is part of the key of cached code.
  COMMAND touch --no-create --reference=${PROJECT_BINARY_DIR}/${MARGAY_LIBRARY_FOLDER}/margay-jit
          ${tree}/${MARGAY_LIBRARY_FOLDER}/margay-jit
  COMMAND ${CMAKE_COMMAND} -E env PLAIN_MARGAY=$<TARGET_FILE:margay> MARGAY=${tree}/bin/margay TSAN_RUNTIME=${runtime} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e
          ${MARGAY_PYTEST} -q ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS margay threads_core threads_unit USES_TERMINAL VERBATIM)
