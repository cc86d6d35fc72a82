# docs/coverage.md is printed from margay's own tables. The target coverage_page rewrites it.
set(page ${PROJECT_SOURCE_DIR}/docs/coverage.md)

add_executable(print_coverage print_coverage.cpp)
target_link_libraries(print_coverage PRIVATE margay_api margay_isa margay_libraries)
add_custom_target(coverage_page COMMAND print_coverage > ${page})

add_test(NAME docs.coverage COMMAND sh -c
  [["$0" | diff "$1" - || { echo "Run: cmake --build build --target coverage_page"; exit 1; }]]
  $<TARGET_FILE:print_coverage> ${page})
