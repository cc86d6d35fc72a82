# margay_wrap_tests([COMMAND check|run] [EXCLUDE regex] [OPTIONS option...])
#
# Runs every CTest test of the project under margay, but those whose names match EXCLUDE. Call it once, anywhere.
#
# A test's command cannot be changed once it is added, and a test launcher applies only to some tests. So this replaces
# add_test where CTest reads the tests, which covers scripts and discovered GoogleTest cases too.
#
# A program may list other tests when it sees a device, so discovery runs under margay too. That is possible only when
# CTest does it, rather than the build.
set(CMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE PRE_TEST CACHE STRING "When gtest_discover_tests lists the tests")

function(margay_wrap_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "COMMAND;EXCLUDE" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "margay_wrap_tests does not know '${arg_UNPARSED_ARGUMENTS}': put margay's options after OPTIONS")
  endif()
  get_property(wrapped GLOBAL PROPERTY MARGAY_WRAPS_TESTS)
  if(wrapped)
    message(FATAL_ERROR "margay_wrap_tests covers the whole project: call it only once")
  endif()
  set_property(GLOBAL PROPERTY MARGAY_WRAPS_TESTS ON)
  if(NOT arg_COMMAND)
    set(arg_COMMAND check)
  endif()
  if(NOT arg_EXCLUDE)
    set(arg_EXCLUDE "^$")
  endif()

  # Discovery is a plain run, on the same devices.
  string(REGEX MATCHALL "--(device|gpus)[;=][^;]+" device_options "${arg_OPTIONS}")

  set(script [=====[
if(COMMAND _add_test)
  return()
endif()
set(margay_command [==[$<TARGET_FILE:margay::margay>;@arg_COMMAND@;@arg_OPTIONS@]==])
set(margay_discovery [==[$<TARGET_FILE:margay::margay>;run;@device_options@]==])

# Sets `words` to the calling function's arguments from `first` on. Bracket arguments keep empty words and semicolons.
macro(_margay_quote_arguments count first)
  set(words "")
  set(index ${first})
  while(index LESS ${count})
    string(APPEND words " [===[\n${ARGV${index}}]===]")
    math(EXPR index "${index} + 1")
  endwhile()
endmacro()

function(execute_process keyword)
  _margay_quote_arguments(${ARGC} 1)
  list(FIND ARGV --gtest_list_tests listing)
  if(keyword MATCHES "^COMMAND$" AND listing GREATER 0)
    string(PREPEND words "\${margay_discovery} --")
  endif()
  cmake_language(EVAL CODE "_execute_process(${keyword} ${words})")
  # Hand on the variables that follow OUTPUT_VARIABLE and its kin.
  string(REGEX MATCHALL "_VARIABLE;[^;]+" margay_names "${ARGV}")
  foreach(margay_name IN LISTS margay_names)
    if(DEFINED ${margay_name})
      set(${margay_name} "${${margay_name}}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(add_test name program)
  _margay_quote_arguments(${ARGC} 2)
  if(name MATCHES [==[@arg_EXCLUDE@]==] OR program STREQUAL "NOT_AVAILABLE")
    cmake_language(EVAL CODE "_add_test(\"\${name}\" \"\${program}\" ${words})")
    return()
  endif()
  # CTest would have looked in the test's folder, which is now the working folder, before PATH.
  if(NOT program MATCHES "/" AND EXISTS "./${program}" AND NOT IS_DIRECTORY "./${program}")
    set(program "./${program}")
  endif()
  cmake_language(EVAL CODE "_add_test(\"\${name}\" \${margay_command} -- \"\${program}\" ${words})")
  # A test with PASS_REGULAR_EXPRESSION passes whatever its exit status.
  set_tests_properties("${name}" PROPERTIES FAIL_REGULAR_EXPRESSION "margay: error: ;margay: [0-9,]+ finding")
endfunction()
]=====])
  string(CONFIGURE "${script}" script @ONLY)
  set(path "${CMAKE_BINARY_DIR}/margay-tests.cmake")
  # A generator of several configurations builds margay for each, and any one serves.
  set(condition 1)
  if(CMAKE_CONFIGURATION_TYPES)
    list(GET CMAKE_CONFIGURATION_TYPES 0 first)
    set(condition "$<CONFIG:${first}>")
  endif()
  file(GENERATE OUTPUT "${path}" CONTENT "${script}" CONDITION "${condition}")
  # At the end, when every folder is known: CTest may be started in any of them.
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _margay_include_first [==[${CMAKE_SOURCE_DIR}]==] [==[${path}]==])")
endfunction()

function(_margay_include_first folder script)
  get_property(others DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES "${script}" ${others})
  foreach(other IN LISTS others)
    _margay_renew_discovery("${other}")
  endforeach()
  get_property(subfolders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    _margay_include_first("${subfolder}" "${script}")
  endforeach()
endfunction()

# gtest_discover_tests writes NAME_include.cmake, and keeps what it found in NAME_tests.cmake.
function(_margay_renew_discovery file)
  if(NOT file MATCHES "^(.*)_include\\.cmake$" OR NOT EXISTS "${file}")
    return()
  endif()
  set(found "${CMAKE_MATCH_1}_tests.cmake")
  file(READ "${file}" text)
  if(text MATCHES "^if\\(EXISTS \"[^\n]*_tests\\.cmake\"\\)")
    message(WARNING "${found} is written by the build, outside margay, so it lacks any test that exists only when "
      "there is a GPU. Find margay before the tests are discovered, and leave out DISCOVERY_MODE POST_BUILD")
  else()
    file(REMOVE "${found}") # margay's options may have changed
  endif()
endfunction()
