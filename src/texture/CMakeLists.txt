margay_folder(texture USES isa)
# Some lane loops are SIMD only for the commonest formats.
target_compile_options(margay_texture PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
