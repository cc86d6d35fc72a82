# Each test_NAME.py is the test e2e.NAME, so that ctest runs them side by side.
find_program(MARGAY_PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^test_(.*)\\.py$" "e2e.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${MARGAY_PYTEST} -q ${file} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 1800 ENVIRONMENT MARGAY=$<TARGET_FILE:margay>)
endforeach()

# The longest must start first.
set_tests_properties(e2e.conformance PROPERTIES COST 1000)

# `./dev quick` runs these, which reach each tool and compile few programs. `./dev test rebuild` runs the last.
foreach(name command_line dap layout profile progress python results stored verdicts)
  set_property(TEST e2e.${name} APPEND PROPERTY LABELS quick)
endforeach()
set_tests_properties(e2e.rebuild PROPERTIES LABELS rebuild)
