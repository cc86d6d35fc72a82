# Only the toolkit's headers are used.
find_package(CUDAToolkit 13 REQUIRED)
margay_folder(api USES device session LINKS ${CMAKE_DL_LIBS})
target_include_directories(margay_api SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

# cuGetProcAddress needs the version in which each form of each driver call appeared. The toolkit's typedefs have them.
list(GET CUDAToolkit_INCLUDE_DIRS 0 toolkit_headers)
file(GLOB typedef_headers ${toolkit_headers}/cuda*Typedefs.h)
set(forms "")
foreach(header IN LISTS typedef_headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "PFN_cu[A-Za-z0-9]+_v[0-9]+\\)" found "${text}")
  list(APPEND forms ${found})
endforeach()
list(REMOVE_DUPLICATES forms)
list(TRANSFORM forms REPLACE "PFN_(.*)_v([0-9]+)\\)" "{\"\\1\", \\2},")
list(JOIN forms "\n" forms)
file(CONFIGURE OUTPUT generated/driver_forms.inc CONTENT "${forms}\n")
target_include_directories(margay_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
