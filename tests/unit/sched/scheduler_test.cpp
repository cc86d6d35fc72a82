#include "sched/scheduler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "program/program.h"
#include "ptx/parser.h"
#include "sched/graph.h"
#include "sched/transfers.h"

namespace margay::sched {
namespace {

// Each block counts itself in, and its first thread then waits until `goal` blocks have.
constexpr const char* kMeet = R"(
.version 9.0 .target sm_90
.entry meet(.param .u64 counter, .param .u32 goal) {
  .reg .pred %p; .reg .b32 %r<3>; .reg .b64 %rd;
  ld.param.u64 %rd, [counter];
  ld.param.u32 %r0, [goal];
  mov.u32 %r1, %tid.x;
  setp.ne.u32 %p, %r1, 0;
  @%p bra done;
  red.add.u32 [%rd], 1;
wait:
  atom.add.u32 %r2, [%rd], 0;
  setp.lt.u32 %p, %r2, %r0;
  @%p bra wait;
done:
  bar.sync 0;
})";

class SchedulerTest : public testing::TestWithParam<std::optional<std::uint64_t>> {
 protected:
  WorkPtr meet(std::uint32_t blocks, std::uint32_t goal) {
    std::vector<std::byte> arguments(sizeof(Address) + sizeof goal);
    std::memcpy(arguments.data(), &counter->address, sizeof(Address));
    std::memcpy(&arguments[sizeof(Address)], &goal, sizeof goal);
    return std::make_shared<Grid>(gpu, *program.find_kernel("meet"), card::LaunchShape{{blocks}, {64}}, arguments);
  }
  std::uint32_t count() const { return *reinterpret_cast<const std::uint32_t*>(counter->bytes); }

  memory::AddressSpace space;
  Gpu gpu{0, card::load("h100")};
  program::Program program{{ptx::parse_module(kMeet)}, space, {}};
  memory::AllocationPtr counter = space.allocate({.size = 4});
  Scheduler scheduler{space, {.threads = 4, .seed = GetParam()}};
};

TEST_P(SchedulerTest, AdmitsMoreBlocksWhileThoseAtHandWait) {
  scheduler.run_now(meet(300, 300), {});
  EXPECT_EQ(count(), 300);
}

TEST_P(SchedulerTest, GridsThatWaitForEachOtherBothRun) {
  const WorkPtr first = meet(3, 8);
  scheduler.submit(first, {});
  scheduler.run_now(meet(5, 8), {});
  scheduler.wait(first);
  EXPECT_EQ(count(), 8);
}

TEST_P(SchedulerTest, HostThreadsKeepTheOrderOfTheirOwnWork) {
  std::array<std::vector<int>, 4> orders;
  std::vector<std::jthread> hosts;
  hosts.reserve(orders.size());
  for (std::vector<int>& order : orders) {
    hosts.emplace_back([&] {
      WorkPtr last;
      for (int i = 0; i < 6; ++i) {
        const WorkPtr grid = meet(10, 0);
        scheduler.submit(grid, {&last, 1});
        last = std::make_shared<Task>(i % 2 == 0 ? WorkKind::kTask : WorkKind::kHostFunction, gpu,
                                      [&order, i](Task&) { order.push_back(i); });
        scheduler.submit(last, {&grid, 1});
      }
      scheduler.wait(last);
    });
  }
  hosts.clear();
  EXPECT_THAT(orders, testing::Each(testing::ElementsAre(0, 1, 2, 3, 4, 5)));
  EXPECT_EQ(count(), 240);
}

TEST_P(SchedulerTest, NothingRunsAfterAFault) {
  gpu.sticky_error = Status::kIllegalAddress;
  scheduler.run_now(meet(INT32_MAX, 0), {});
  EXPECT_EQ(count(), 0);
}

// Rows that straddle the parts, with gaps between them that must stay as they are.
TEST_P(SchedulerTest, ALargeMemsetAndCopyReachEachByteOnce) {
  const Extent extent = {.width = 1'000'004, .height = 3, .depth = 3};
  const std::uint64_t pitch = extent.width + 4;
  std::vector<std::uint32_t> pitched(pitch / 4 * 9);
  std::vector<std::uint32_t> dense(extent.bytes() / 4);
  const Region with_gaps = {Address::of(pitched.data()), pitch, pitch * 3};
  const Region without = {Address::of(dense.data()), extent.width, extent.width * 3};
  const auto fill = std::make_shared<Operation>(gpu, fill_action("a memset", with_gaps, {0x01020304, 4}, extent));
  ASSERT_GT(fill->action.parts, 1);
  scheduler.submit(fill, {});
  scheduler.run_now(std::make_shared<Operation>(gpu, copy_action("a copy", without, with_gaps, extent)),
                    std::array<WorkPtr, 1>{fill});
  EXPECT_EQ(std::ranges::count(dense, 0x01020304), dense.size());
  EXPECT_EQ(std::ranges::count(pitched, 0), 9);
}

TEST_P(SchedulerTest, AFreeRunsEvenAfterAFault) {
  gpu.sticky_error = Status::kIllegalAddress;
  bool freed = false;
  scheduler.run_now(std::make_shared<Operation>(gpu, free_action("a free", counter, [&] { freed = true; })), {});
  EXPECT_TRUE(freed);
}

INSTANTIATE_TEST_SUITE_P(Policies, SchedulerTest, testing::Values(std::nullopt, 0, 1, 2, 11));

TEST(Graph, AChainOfTailLaunchesKeepsNoLinkAlive) {
  Gpu gpu{0, {}};
  WorkPtr ready;
  Graph graph({}, [&](WorkPtr work) { ready = std::move(work); }, [] { return 0; });
  const auto task = [&] { return std::make_shared<Task>(WorkKind::kTask, gpu, nullptr); };
  const WorkPtr root = task();
  graph.add(root, {}, {});
  for (int link = 0; link < 100; ++link) {
    const std::weak_ptr<Work> running = ready;
    graph.add(task(), {}, {.parent = ready.get(), .tail = true});
    graph.end_body(std::exchange(ready, nullptr));
    EXPECT_EQ(running.expired(), link > 0);
  }
  EXPECT_FALSE(root->is_complete());
  graph.end_body(std::exchange(ready, nullptr));
  EXPECT_TRUE(root->is_complete());
}

}  // namespace
}  // namespace margay::sched
