#include <gtest/gtest.h>

#include <algorithm>

#include "hostcode/stack.h"
#include "hostcode/user_code.h"

namespace margay::hostcode {
namespace {

[[gnu::noinline]] Stack inner() {
  return Stack::capture();
}
[[gnu::noinline]] Stack outer() {
  return inner();
}

TEST(Stack, NamesTheCallersInOrder) {
  const std::vector<Frame> frames = outer().frames();
  const auto first =
      std::ranges::find_if(frames, [](const Frame& frame) { return frame.function.ends_with("::inner"); });
  ASSERT_GE(frames.end() - first, 2);
  EXPECT_TRUE(first[1].function.ends_with("::outer"));
  EXPECT_TRUE(first[1].is_users());
}

TEST(Stack, IsTheSameFromOnePlaceAndDiffersFromAnotherOfTheSameDepth) {
  std::vector<Stack> stacks;
  for (int pass = 0; pass < 2; ++pass) {
    stacks.push_back(outer());
    stacks.push_back(outer());
  }
  EXPECT_EQ(stacks[0], stacks[2]);
  EXPECT_EQ(stacks[1], stacks[3]);
  EXPECT_NE(stacks[0], stacks[1]);
}

class Interpreter final : public FrameProvider {
 public:
  std::vector<Frame> frames() const override {
    if (line == 0) return {};
    return {{.function = "step", .file = "train.py", .line = line}};
  }
  bool is_interpreter(const Frame& native) const override { return native.function.ends_with("::outer"); }

  unsigned line = 0;
};

TEST(Stack, ProvidedFramesReplaceTheInterpretersAndTellStacksApart) {
  static Interpreter interpreter;
  add_frame_provider(interpreter);
  std::vector<Stack> stacks;
  for (const unsigned line : {7, 8, 0}) {
    interpreter.line = line;
    stacks.push_back(outer());
  }
  EXPECT_NE(stacks[0], stacks[1]);
  const std::vector<Frame>& frames = stacks[1].frames();
  EXPECT_EQ(frames.back().line, 8);
  EXPECT_TRUE(std::ranges::none_of(frames, [](const Frame& frame) { return frame.function.ends_with("::outer"); }));
  EXPECT_TRUE(frames.back().is_users());
  EXPECT_EQ(stacks[2].frames().back().function, "main");
}

TEST(UserCode, AFileSaysMoreThanANamespace) {
  EXPECT_EQ(owner_of("cub::mine", "/src/tree.cu"), Owner::kUser);
  EXPECT_EQ(owner_of("cub::DeviceScanKernel<int>", ""), Owner::kCub);
  EXPECT_EQ(owner_of("load", "/usr/local/cuda/include/cccl/cuda/std/atomic"), Owner::kLibcudacxx);
  EXPECT_EQ(owner_of("atomicAdd", "/usr/local/cuda/include/device_atomic_functions.hpp"), Owner::kToolkit);
  EXPECT_EQ(owner_of("__device_stub__Z5splitPi", "/src/tree.cu"), Owner::kLaunchStub);
}

TEST(UserCode, HeadersOfTheToolkitAndTheSystemAreNot) {
  for (const char* path : {"/usr/local/cuda/bin/../targets/x86_64-linux/include/cuda_runtime.h",
                           "/opt/cuda-12.4/include/device_atomic_functions.hpp", "/sw/cuda/12.4/include/cuda_fp16.hpp",
                           "/usr/include/c++/12/vector", "/tmp/tmpxft_000030c1_00000000-6_a.cudafe1.stub.c"}) {
    EXPECT_FALSE(is_user_file(path)) << path;
  }
  for (const char* path : {"/src/tree.cu", "tree.cu", "/home/a/project/cuda/include/tree.cuh", "/usr/local/src/a.cu"}) {
    EXPECT_TRUE(is_user_file(path)) << path;
  }
}

TEST(UserCode, AKernelsHostTwinIsKnownByItsStub) {
  EXPECT_TRUE(is_stub_of("__device_stub__ZN4tree5splitEPi", "tree::split"));
  EXPECT_TRUE(is_stub_of("__wrapper__device_stub_split<int>", "tree::split<int>"));
  EXPECT_FALSE(is_stub_of("__device_stub__Z5splitPi", "main"));
  EXPECT_EQ(owner_of("cudaMalloc<float>", ""), Owner::kToolkit);
  EXPECT_EQ(owner_of("cuda_main", ""), Owner::kUser);
}

}  // namespace
}  // namespace margay::hostcode
