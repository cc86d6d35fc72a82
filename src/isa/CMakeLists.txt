# The time goes to each family's own lane loops, so there is nothing to share.
margay_folder(isa BY_FILE USES ptx)
# Some lane loops cannot be vectorised for the portable CPU level, which has no fused multiply-add.
target_compile_options(margay_isa PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
