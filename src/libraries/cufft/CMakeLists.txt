# Eigen is all headers, so nothing of it is needed at run time.
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(margay_libraries PRIVATE Eigen3::Eigen)
