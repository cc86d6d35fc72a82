// The closed libraries that have no stand-in. Frameworks make a handle at start-up that most programs never use, so
// that much succeeds. NVIDIA's own file answers for versions, and attach refuses the rest.
#include "libraries/library.h"

namespace margay::libraries::others {
namespace {

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "handle";
};

void create(void** handle) {
  need(handle) = device::create<Handle>()->handle();
}

void create_decoder(int /*backend*/, void* /*allocator*/, void** handle) {
  create(handle);
}

void destroy(void* handle) {
  if (handle != nullptr) device::withdraw(*device::lookup<Handle>(handle));
}

// For a handle that is a structure of the program's.
void leave_as_it_is(void* /*handle*/) {}

void list(Table& table) {
  table.add<create, "cudnnCreate", "cudssCreate", "cusolverMgCreate", "custatevecCreate", "cutensorCreate",
            "nvjpegCreateSimple">();
  table.add<create_decoder, "nvjpegCreate">();
  table.add<destroy, "cudnnDestroy", "cudssDestroy", "cusolverMgDestroy", "custatevecDestroy", "cutensorDestroy",
            "nvjpegDestroy">();
  table.add<leave_as_it_is, "cusparseLtInit", "cusparseLtDestroy">();
}

}  // namespace

const Library& library() {
  // In each of them, 1 says that the handle has not been made.
  static constexpr Library kLibrary = {"Other closed libraries", [](Status) { return 1; },
                                       [](int) { return "status 1"; }, list};
  return kLibrary;
}

}  // namespace margay::libraries::others
