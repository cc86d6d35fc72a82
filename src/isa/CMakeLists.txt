# The time goes to each family's own lane loops, so there is nothing to share.
margay_folder(isa BY_FILE USES ptx)
# Some lane loops cannot be vectorised for the portable CPU level, which has no fused multiply-add.
target_compile_options(margay_isa PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# The objects carry their LLVM IR, from which jit's formulas are made. The library goes without it.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(margay_isa PRIVATE -fno-lto "SHELL:-Xclang -fembed-bitcode=bitcode")
  add_custom_command(TARGET margay_isa POST_BUILD COMMAND ${CMAKE_OBJCOPY} --remove-section=.llvmbc $<TARGET_FILE:margay_isa>)
endif()
