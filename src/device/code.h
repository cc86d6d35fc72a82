// Device code as margay runs it: parsed PTX, with what ptxas decided for it where a cubin tells.
#pragma once

#include <memory>
#include <span>

#include "image/cubin.h"
#include "image/device_code.h"
#include "ptx/syntax.h"

namespace margay::device {

struct Code {
  std::vector<std::shared_ptr<const ptx::Module>> units;
  std::map<std::string, image::KernelResources, std::less<>> resources;
};

// What a fat binary offers the emulated card. `subject` names it in messages: "the kernel `refine`".
Code code_of(const image::DeviceCode& binary, std::string_view subject);

// From a fat binary, a cubin or PTX text, whichever `image` holds.
Code code_in_memory(const void* image);

// From the relocatable fat binaries of a host object file or an archive of them.
Code code_in_object(image::Bytes file);

}  // namespace margay::device
