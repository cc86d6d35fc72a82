# These libraries go into lib/margay; docs/attaching.md tells how they work together.

set(folder $<1:${PROJECT_BINARY_DIR}/${MARGAY_LIBRARY_FOLDER}>) # no folder per configuration

# Reads names/API.txt into the list API_names, and writes it out as the body of an array.
foreach(api runtime driver)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS names/${api}.txt)
  file(STRINGS names/${api}.txt ${api}_names)
  list(SORT ${api}_names)
  list(JOIN ${api}_names "\",\n\"" quoted)
  file(CONFIGURE OUTPUT ${api}_names.inc CONTENT "\"${quoted}\"\n")
endforeach()

# What margay knows of NVIDIA's libraries.
add_library(margay_attach STATIC advice.cpp libraries.cpp)
target_include_directories(margay_attach PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(margay_attach PUBLIC margay_image)

function(margay_loaded_library target file)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${folder})
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${target} LIBRARY DESTINATION ${MARGAY_LIBRARY_FOLDER} COMPONENT margay)
  endif()
  add_dependencies(margay_loaded ${target})
endfunction()
add_custom_target(margay_loaded)

function(margay_export_only target version pattern)
  file(CONFIGURE OUTPUT ${target}.map CONTENT "${version} { global: ${pattern}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
endfunction()

# The audit library enters every process, so it loads nothing but the C library.
file(GLOB sources CONFIGURE_DEPENDS loader/*.cpp)
margay_loaded_library(margay_audit libmargay-audit.so ${sources})
margay_compile_by_directory(margay_audit)
margay_export_only(margay_audit "" "la_*")
target_link_libraries(margay_audit PRIVATE margay_attach ${CMAKE_DL_LIBS})
target_link_options(margay_audit PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections,-z,defs)

# NVTX loads this one by itself, when `margay profile --trace` names it.
margay_loaded_library(margay_nvtx libmargay-nvtx.so nvtx/injection.cpp)
margay_export_only(margay_nvtx "" "InitializeInjectionNvtx2")
target_link_libraries(margay_nvtx PRIVATE margay_session)
target_link_options(margay_nvtx PRIVATE LINKER:--as-needed,-z,defs,-z,nodelete)

# A stand-in holds a blank entry for each name, which the audit library redirects as it does a static runtime's.
function(margay_stand_in target file version)
  list(TRANSFORM ARGN REPLACE ".+" "__asm__(\"blank \\0\")\\\\;" OUTPUT_VARIABLE entries)
  list(JOIN entries "\n" entries)
  configure_file(stand_in.c.in ${target}.c @ONLY)
  margay_loaded_library(${target} ${file} ${CMAKE_CURRENT_BINARY_DIR}/${target}.c)
  margay_export_only(${target} "${version}" "cu*; nv*; __cuda*")
  target_link_options(${target} PRIVATE -nostdlib LINKER:-soname,${file})
endfunction()
margay_stand_in(margay_cudart12 libcudart.so.12 libcudart.so.12 ${runtime_names})
margay_stand_in(margay_cudart13 libcudart.so.13 libcudart.so.13 ${runtime_names})
margay_stand_in(margay_cuda libcuda.so.1 "" ${driver_names})

# Those of the closed libraries; libraries/library.h describes the lists.
file(GLOB lists CONFIGURE_DEPENDS ../libraries/*/names.txt)
set(library_files "")
foreach(list IN LISTS lists)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(STRINGS ${list} names REGEX "^[^ ]+$")
  file(STRINGS ${list} files REGEX "^file ")
  foreach(line IN LISTS files)
    string(REGEX MATCH "^file ([^ ]+) ?(.*)" ignored "${line}")
    set(file ${CMAKE_MATCH_1})
    set(version "${CMAKE_MATCH_2}")
    string(MAKE_C_IDENTIFIER margay_${file} target)
    margay_stand_in(${target} ${file} "${version}" ${names})
    string(APPEND library_files "{\"${file}\", Api::kLibrary},\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT library_files.inc CONTENT "${library_files}")

# The arithmetic behind them, loaded at first use; see libraries/cpu_blas.h. Debian keeps LAPACKE apart from OpenBLAS.
find_library(MARGAY_OPENBLAS libopenblas.a REQUIRED)
find_library(MARGAY_LAPACKE liblapacke.a)
find_library(MARGAY_LAPACK_TESTING libtmglib.a) # LAPACKE wraps these routines too
find_library(MARGAY_FORTRAN NAMES gfortran libgfortran.so.5 REQUIRED)
file(CONFIGURE OUTPUT cpu_blas.c CONTENT "")
margay_loaded_library(margay_cpu_blas libmargay-blas.so ${CMAKE_CURRENT_BINARY_DIR}/cpu_blas.c)
margay_export_only(margay_cpu_blas "" "*_; cblas_*; LAPACKE_*; openblas_*")
target_link_libraries(margay_cpu_blas PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${MARGAY_OPENBLAS}>)
if(MARGAY_LAPACKE)
  target_link_libraries(margay_cpu_blas PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${MARGAY_LAPACKE}> ${MARGAY_LAPACK_TESTING})
endif()
target_link_libraries(margay_cpu_blas PRIVATE ${MARGAY_FORTRAN} Threads::Threads m)
target_link_options(margay_cpu_blas PRIVATE LINKER:-Bsymbolic,--strip-all,-z,defs,-z,nodelete,-z,noexecstack)

# The emulator and its tools, loaded at a process's first CUDA call.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
margay_loaded_library(margay_core libmargay.so ${sources})
margay_compile_by_directory(margay_core)
margay_export_only(margay_core "" "margay_*; InitializeInjectionNvtxExtension")
target_link_libraries(margay_core PRIVATE margay_api margay_libraries margay_attach margay_jit margay_debug margay_check margay_profile margay_session margay_python ${CMAKE_DL_LIBS})
target_sources(margay_core PRIVATE $<TARGET_OBJECTS:margay_python>) # all of it, since only Python calls its exports
# margay_pool.h finds it by its soname.
target_link_options(margay_core PRIVATE LINKER:--as-needed,-z,defs,-z,nodelete,-soname,libmargay.so
  LINKER:--wrap=__cxa_atexit,--wrap=atexit,--wrap=_Znwm)
