# `./dev test python` installs the frameworks, builds the wheel, and runs these.
find_program(MARGAY_PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^test_(.*)\\.py$" "python.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${MARGAY_PYTEST} -q ${file} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS python TIMEOUT 1800
    ENVIRONMENT "MARGAY=$<TARGET_FILE:margay>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e")
endforeach()
