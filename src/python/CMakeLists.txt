margay_folder(python USES check device session LINKS ${CMAKE_DL_LIBS})

# The hooks go into lib/margay/python, which the command puts first on PYTHONPATH.
set(folder ${PROJECT_BINARY_DIR}/${MARGAY_LIBRARY_FOLDER}/python)
file(GLOB_RECURSE hooks CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(hook IN LISTS hooks)
  add_custom_command(OUTPUT ${folder}/${hook} DEPENDS ${hook}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${hook} ${folder}/${hook} VERBATIM)
endforeach()
list(TRANSFORM hooks PREPEND ${folder}/)
add_custom_target(margay_python_hooks DEPENDS ${hooks})
add_dependencies(margay_python margay_python_hooks)
if(PROJECT_IS_TOP_LEVEL)
  install(DIRECTORY ${folder} DESTINATION ${MARGAY_LIBRARY_FOLDER} COMPONENT margay PATTERN __pycache__ EXCLUDE)
endif()
