# Each folder of src/ is one library, and names the folders that it may use.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT PROJECT_IS_TOP_LEVEL)
  # Inside another project margay is a tool. That project's flags, such as -O0 or a sanitizer, would cripple it.
  foreach(kind C CXX EXE_LINKER MODULE_LINKER SHARED_LINKER)
    set(CMAKE_${kind}_FLAGS "")
    foreach(type DEBUG RELEASE RELWITHDEBINFO MINSIZEREL)
      set(CMAKE_${kind}_FLAGS_${type} "")
    endforeach()
  endforeach()
  set(MARGAY_COMPILE_OPTIONS -O2 CACHE STRING "The compiler options for margay inside another project")
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${MARGAY_COMPILE_OPTIONS}" COMPILE_DEFINITIONS "" LINK_OPTIONS "")
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
elseif(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(margay_options INTERFACE)
target_include_directories(margay_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(margay_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
  # Guest arithmetic rounds where PTX says so, and guest memory is read as whatever type the guest names.
  -ffp-contract=off -fno-math-errno -fno-strict-aliasing)

# The standard headers take a third of a file's time to compile, so they are compiled once: as margay_headers, and with
# JSON as margay_json_headers. A compiler cache does better without that.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  find_package(nlohmann_json REQUIRED)
  set(headers <algorithm> <array> <atomic> <chrono> <cmath> <deque> <functional> <map> <memory> <mutex> <optional>
    <set> <span> <string> <thread> <unordered_map> <variant> <vector> <fmt/core.h>)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  foreach(target margay_headers margay_json_headers)
    add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_libraries(${target} PRIVATE margay_options fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
    target_precompile_headers(${target} PRIVATE ${headers})
  endforeach()
  target_precompile_headers(margay_json_headers PRIVATE <filesystem> <nlohmann/json.hpp>)
endif()

# Compiles the sources of each directory as one, which takes a third of the time: most of it goes to the headers and
# templates that they share. Names that are private to a file must therefore differ within its directory.
function(margay_compile_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# margay_folder(NAME [BY_FILE] [USES folder...] [LINKS library...]): every source below the current folder, as
# margay_NAME. With BY_FILE each is compiled by itself.
function(margay_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BY_FILE" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM arg_USES PREPEND margay_)
  add_library(margay_${name} STATIC ${sources})
  target_link_libraries(margay_${name} PUBLIC margay_options ${arg_USES} ${arg_LINKS})
  if(NOT arg_BY_FILE)
    margay_compile_by_directory(margay_${name})
  endif()
  if(TARGET margay_headers AND (name STREQUAL session OR margay_session IN_LIST arg_USES))
    target_precompile_headers(margay_${name} REUSE_FROM margay_json_headers)
  elseif(TARGET margay_headers)
    target_precompile_headers(margay_${name} REUSE_FROM margay_headers)
  endif()
endfunction()

# Adds each subfolder that has a CMakeLists.txt, so that a new folder needs no line elsewhere.
function(margay_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
