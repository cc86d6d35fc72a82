# The installed tree, which can be moved, and its packages. The libraries' own rules are in src/attach.

include(CMakePackageConfigHelpers)

install(TARGETS margay EXPORT margay RUNTIME DESTINATION bin COMPONENT margay)

install(FILES include/margay_pool.h DESTINATION include COMPONENT margay)

set(package_folder lib/cmake/margay)
install(EXPORT margay NAMESPACE margay:: FILE margay-targets.cmake DESTINATION ${package_folder} COMPONENT margay)
write_basic_package_version_file(margay-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/margay-config.cmake cmake/MargayTests.cmake ${PROJECT_BINARY_DIR}/margay-config-version.cmake
  DESTINATION ${package_folder} COMPONENT margay)

# Installs what `margay help OPTION` prints, so that it cannot fall behind the program.
function(margay_install_help destination option)
  set(file ${PROJECT_BINARY_DIR}/share/${destination})
  cmake_path(GET destination PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:margay>]] help ${option} OUTPUT_FILE [[${file}]]
                                COMMAND_ERROR_IS_FATAL ANY)" COMPONENT margay)
  install(FILES ${file} DESTINATION share/${folder} COMPONENT margay)
endfunction()
margay_install_help(man/man1/margay.1 --man)
margay_install_help(bash-completion/completions/margay --completion=bash)
margay_install_help(zsh/site-functions/_margay --completion=zsh)
margay_install_help(fish/vendor_completions.d/margay.fish --completion=fish)

install(FILES LICENSE DESTINATION share/doc/margay RENAME copyright COMPONENT margay)
install(FILES README.md DESTINATION share/doc/margay COMPONENT margay OPTIONAL)
install(FILES CONTRIBUTING.md LICENSE DESTINATION share/doc/margay COMPONENT margay)
install(DIRECTORY devices docs editors examples DESTINATION share/doc/margay COMPONENT margay)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME margay-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The margay project")
set(CPACK_PACKAGE_DESCRIPTION "Margay runs unmodified CUDA programs on the CPU, finds their memory errors, races and
deadlocks, and debugs and profiles them. It needs no GPU, driver or toolkit.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/${MARGAY_LIBRARY_FOLDER})
include(CPack)
