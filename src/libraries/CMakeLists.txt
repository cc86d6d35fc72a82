margay_folder(libraries USES device LINKS ${CMAKE_DL_LIBS})

# Each subfolder is one of NVIDIA's libraries. One that needs more to build says so in a CMakeLists.txt of its own.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(TRANSFORM folders REPLACE ".+" "namespace \\0 { const Library& library()@end@ }" OUTPUT_VARIABLE declarations)
list(TRANSFORM folders APPEND "::library")
list(JOIN declarations "\n" declarations)
list(JOIN folders ", " folders)
set(end ";")
file(CONFIGURE OUTPUT libraries.inc CONTENT "${declarations}\nconstexpr std::array kLibraries = {${folders}};\n" @ONLY)
target_include_directories(margay_libraries PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
margay_add_subfolders()
