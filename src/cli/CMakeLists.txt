find_package(PkgConfig REQUIRED)
pkg_check_modules(margay_xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
pkg_check_modules(margay_libedit REQUIRED IMPORTED_TARGET GLOBAL libedit)

margay_folder(cli USES attach card check debug inspect profile session LINKS PkgConfig::margay_libedit PkgConfig::margay_xxhash)
get_target_property(sources margay_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
set_target_properties(margay_cli PROPERTIES SOURCES "${sources}")
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS "MARGAY_VERSION=\"${PROJECT_VERSION}\";MARGAY_LIBRARY_FOLDER=\"${MARGAY_LIBRARY_FOLDER}\"")

add_executable(margay main.cpp)
add_executable(margay::margay ALIAS margay)
set_target_properties(margay PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>) # no folder per configuration
target_link_libraries(margay PRIVATE margay_cli)
target_link_options(margay PRIVATE LINKER:--as-needed)
add_dependencies(margay margay_loaded)
