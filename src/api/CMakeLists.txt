# Only the toolkit's headers are used.
find_package(CUDAToolkit 13 REQUIRED)
margay_folder(api USES device session LINKS ${CMAKE_DL_LIBS})
target_include_directories(margay_api SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
