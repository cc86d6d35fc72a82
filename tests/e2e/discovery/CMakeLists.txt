# Someone else's project, whose failing test exists only if there is a GPU.
cmake_minimum_required(VERSION 3.25)
project(discovery LANGUAGES C)
enable_testing()
find_package(margay REQUIRED)

add_executable(per_device per_device.c)
include(GoogleTest)
gtest_discover_tests(per_device ${MODE})
margay_wrap_tests(OPTIONS --gpus 2 --skip leaks)
