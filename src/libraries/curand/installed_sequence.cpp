#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "device/call.h"
#include "libraries/curand/sequence.h"

namespace margay::libraries::curand {
namespace {

namespace fs = std::filesystem;

// The loader cannot be asked for libcurand, since it would answer with the stand-in.
std::vector<fs::path> library_folders() {
  std::vector<fs::path> folders;
  if (const char* chosen = std::getenv("MARGAY_CURAND_FOLDER")) return {chosen};

  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size = {};
  dlinfo(program, RTLD_DI_SERINFOSIZE, &size);
  std::vector<Dl_serinfo> search((size.dls_size / sizeof size) + 1, size);
  dlinfo(program, RTLD_DI_SERINFO, search.data());
  const Dl_serpath* paths = search.front().dls_serpath;
  folders.reserve(folders.size() + size.dls_cnt);
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);

  // Python's packages keep NVIDIA's libraries together, and open them by path.
  const auto add_folder = [](dl_phdr_info* file, std::size_t /*size*/, void* all) {
    const fs::path path = file->dlpi_name;
    if (path.is_absolute()) static_cast<std::vector<fs::path>*>(all)->push_back(path.parent_path());
    return 0;
  };
  dl_iterate_phdr(add_folder, &folders);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable))
      folders.insert(folders.end(), {root / fs::path("lib64"), root / fs::path("lib")});
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

void* open_installed() {
  for (const fs::path& folder : library_folders()) {
    std::error_code ignored;
    if (fs::exists(folder / "libmargay.so", ignored)) continue;
    // Under this name the file is not replaced. The descriptor stays open, so that no other file gets the name.
    const int file = open((folder / "libcurand.so.10").c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    if (void* library = dlopen(fmt::format("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    throw Error(fmt::format("cannot load libcurand.so.10 of {}: {}", folder.string(), dlerror()));
  }
  throw Error(
      fmt::format("{} needs NVIDIA's tables for this generator, and libcurand.so.10, which has them, was not found.\n"
                  "  Set MARGAY_CURAND_FOLDER to its folder, or use XORWOW, MRG32k3a or Philox",
                  device::Call::current().name()));
}

template <class... Arguments>
void call_installed(const char* name, Arguments... arguments) {
  const int status = reinterpret_cast<int (*)(Arguments...)>(installed_function(name))(arguments...);
  if (status != 0) refuse(fmt::format("{} of the installed libcurand failed with status {}", name, status));
}

class Installed final : public Sequence {
 public:
  explicit Installed(const Settings& settings) {
    call_installed("curandCreateGeneratorHost", &generator_, settings.kind);
    const bool dynamic = settings.ordering == Ordering::kDynamic;  // which leaves the order to the library
    call_installed("curandSetGeneratorOrdering", generator_, dynamic ? Ordering::kDefault : settings.ordering);
    if (settings.quasi()) call_installed("curandSetQuasiRandomGeneratorDimensions", generator_, settings.dimensions);
    if (!settings.quasi()) call_installed("curandSetPseudoRandomGeneratorSeed", generator_, settings.seed);
    if (!settings.mersenne()) call_installed("curandSetGeneratorOffset", generator_, settings.offset);
  }
  ~Installed() override { reinterpret_cast<int (*)(void*)>(destroy_)(generator_); }

  void generate(const Request& request, void* output) override {
    const Lock lock(mutex_);
    const auto call = [&](const char* name, auto... rest) {
      call_installed(name, generator_, output, request.count, rest...);
    };
    const bool wide = size_of(request.type) == sizeof(double);
    const bool logarithmic = request.distribution == Distribution::kLogNormal;
    if (request.distribution == Distribution::kBits) {
      call(wide ? "curandGenerateLongLong" : "curandGenerate");
    } else if (request.distribution == Distribution::kUniform) {
      call(wide ? "curandGenerateUniformDouble" : "curandGenerateUniform");
    } else if (request.distribution == Distribution::kPoisson) {
      call("curandGeneratePoisson", request.mean);
    } else if (wide) {
      call(logarithmic ? "curandGenerateLogNormalDouble" : "curandGenerateNormalDouble", request.mean,
           request.deviation);
    } else {
      call(logarithmic ? "curandGenerateLogNormal" : "curandGenerateNormal", static_cast<float>(request.mean),
           static_cast<float>(request.deviation));
    }
  }

 private:
  void* const destroy_ = installed_function("curandDestroyGenerator");
  Mutex mutex_;
  void* generator_ = nullptr;
};

class Spliced final : public Sequence {
 public:
  Spliced(std::shared_ptr<Sequence> first, std::uint64_t count, std::shared_ptr<Sequence> second)
      : first_(std::move(first)), left_(count), second_(std::move(second)) {}

  void generate(const Request& request, void* output) override {
    const Lock lock(mutex_);
    Request head = request;
    Request tail = request;
    head.count = std::min(left_, request.count);
    tail.count -= head.count;
    left_ -= head.count;
    if (head.count != 0) first_->generate(head, output);
    if (tail.count != 0)
      second_->generate(tail, static_cast<std::byte*>(output) + (head.count * size_of(request.type)));
    if (left_ == 0) first_ = nullptr;
  }

 private:
  Mutex mutex_;
  std::shared_ptr<Sequence> first_ MARGAY_GUARDED_BY(mutex_);
  std::uint64_t left_ MARGAY_GUARDED_BY(mutex_);
  const std::shared_ptr<Sequence> second_;
};

}  // namespace

std::shared_ptr<Sequence> spliced(std::shared_ptr<Sequence> first, std::uint64_t count,
                                  std::shared_ptr<Sequence> second) {
  return std::make_shared<Spliced>(std::move(first), count, std::move(second));
}

void* installed_function(const char* name) {
  static void* const kInstalled = open_installed();
  void* function = dlsym(kInstalled, name);
  if (function == nullptr) throw Error(fmt::format("the installed libcurand lacks {}. Install it again", name));
  return function;
}

std::shared_ptr<Sequence> installed_sequence(const Settings& settings) {
  return std::make_shared<Installed>(settings);
}

}  // namespace margay::libraries::curand
