// Margay cannot run a cubin. Those that are made while it watches, by ptxas, NVRTC, nvJitLink or cuLinkComplete,
// therefore carry their PTX in sections of their own, and still run after the program has cached them in a file.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "image/elf.h"

namespace margay::image {

// `cubin`, which may be empty, with the PTX added. Throws Error if it is no ELF file.
std::string carry_ptx(std::string cubin, std::span<const std::string_view> units);

std::vector<Bytes> carried_ptx(const ElfFile& cubin);

}  // namespace margay::image
