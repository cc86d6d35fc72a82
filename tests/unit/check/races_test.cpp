#include <gtest/gtest.h>

#include <cstdlib>

#include "check/race_oracle.h"
#include "check/races/detector.h"
#include "check/races/judge.h"
#include "check/random_kernels.h"
#include "devrt/builtins.h"
#include "program/program.h"
#include "ptx/parser.h"
#include "sched/scheduler.h"
#include "sched/transfers.h"

namespace margay::check::testing {
namespace {

// Whether it is in shared memory, and its number.
using Variables = std::set<std::pair<bool, std::uint64_t>>;

struct Racy {
  Variables strictly;  // findings under --strict-races
  Variables reported;  // findings or notes by default
  Variables bugs;      // findings by default
};

class Collector final : public races::RaceSink {
 public:
  explicit Collector(Racy& racy) : racy_(racy) {}

  void on_race(const races::Race& race, const races::AccessSites& /*sites*/) override {
    const bool shared = race.allocation == nullptr;
    if (!shared && race.allocation->name != "data") return;
    const std::uint64_t start = shared ? race.launch->kernel().shared.placements.front().offset : 0;
    const std::pair variable(shared, (race.offset - start) / kVariableBytes);
    const races::Verdict by_default = judge(race, false);
    const std::lock_guard lock(mutex_);
    if (judge(race, true) == races::Verdict::kBug) racy_.strictly.insert(variable);
    if (by_default != races::Verdict::kAllowed) racy_.reported.insert(variable);
    if (by_default == races::Verdict::kBug) racy_.bugs.insert(variable);
  }
  void on_caveat(std::string_view /*topic*/, const std::string& text) override { ADD_FAILURE() << text; }

 private:
  std::mutex mutex_;
  Racy& racy_;
};

// Kernels, memsets and copies in two streams, with some waiting between the streams and by the host.
void drive(sched::Scheduler& scheduler, sched::Gpu& gpu, const program::Program& program, const RandomKernels& kernels,
           std::mt19937_64& random) {
  const memory::AllocationPtr data = program.find_variable("data")->allocation;
  const auto region = [&](std::uint64_t variable) {
    return sched::Region{.address = data->address + (variable % kVariables * kVariableBytes), .allocation = data};
  };
  std::array<sched::WorkPtr, 2> streams;
  for (std::uint64_t steps = 1 + (random() % 5); steps > 0; --steps) {
    sched::WorkPtr work;
    if (random() % 4 != 0) {
      const unsigned kernel = random() % kKernels;
      const card::LaunchShape shape{.grid = {kernels.shapes[kernel].blocks}, .block = {kernels.shapes[kernel].threads}};
      work = std::make_shared<sched::Grid>(gpu, *program.find_kernel("k" + std::to_string(kernel)), shape,
                                           std::vector<std::byte>());
    } else {
      const std::uint64_t variable = random();
      const bool copies = random() % 2 == 0;
      const sched::Extent extent = {1 + (random() % kVariableBytes)};
      work = std::make_shared<sched::Operation>(
          gpu, copies ? copy_action("a copy", region(variable), region(variable + 1), extent)
                      : fill_action("a memset", region(variable), {}, extent));
    }
    const std::size_t stream = random() % 2;
    scheduler.submit(work, std::array{streams[stream], random() % 2 == 0 ? streams[1 - stream] : nullptr});
    streams[stream] = work;
    if (random() % 4 == 0) scheduler.wait(streams[random() % 2]);
  }
  for (const sched::WorkPtr& last : streams) scheduler.wait(last);
}

// Uses up serials, as if a grid of so many blocks had run.
void skip_blocks(races::Detector& detector, sched::Gpu& gpu, const program::Kernel& kernel, unsigned blocks) {
  const auto grid =
      std::make_shared<sched::Grid>(gpu, kernel, card::LaunchShape{.grid = {blocks}}, std::vector<std::byte>());
  detector.on_submit(*grid, {});
  detector.on_start(*grid);
  detector.on_complete(*grid);
  detector.on_host_synchronize(*grid);
}

Racy compare_with_oracle(std::uint64_t seed) {
  static const card::Card kCard = card::load("h100");
  std::mt19937_64 random(seed);
  const RandomKernels kernels = make_random_kernels(random);
  Racy found;
  RaceOracle oracle;
  {
    races::Detector detector({.budget_bytes = 1 << 30, .watches_host = false}, std::make_unique<Collector>(found));
    memory::AddressSpace space;
    space.make_exact();
    sched::Gpu gpu(0, kCard);
    sched::Options options{.threads = 2, .find_builtin = devrt::find_builtin, .tools = {&detector, &oracle}};
    if (seed % 4 != 0) options.seed = seed / 4;
    sched::Scheduler scheduler(space, options);
    const program::Program program({ptx::parse_module(kernels.ptx)}, space, {});
    oracle.watch(*program.find_variable("data")->allocation);
    // In some programs the serials then outgrow the bits that a WordRecord has for them.
    if (seed % 3 == 0)
      skip_blocks(detector, gpu, *program.find_kernel("k0"), (1 << races::WordRecord::kBlockBits) - 2 - (seed / 3 % 6));
    drive(scheduler, gpu, program, kernels, random);
    EXPECT_FALSE(gpu.failed());
  }
  Variables expected;
  for (const RaceOracle::Byte& byte : oracle.racy_bytes()) expected.emplace(byte.shared, byte.offset / kVariableBytes);
  EXPECT_EQ(found.strictly, expected) << "seed " << seed << ":\n" << kernels.ptx;
  // The default mode may make a note of a race, but never loses one.
  EXPECT_EQ(found.reported, expected) << "seed " << seed << ":\n" << kernels.ptx;
  return found;
}

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

TEST(Races, DetectorAgreesWithVectorClocksOnRandomPrograms) {
  const std::uint64_t first = from_environment("MARGAY_FIRST_SEED", 0);
  const std::uint64_t count = from_environment("MARGAY_SEEDS", 500);
  std::uint64_t racy_programs = 0;
  std::uint64_t failing_programs = 0;
  for (std::uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    const Racy racy = compare_with_oracle(seed);
    racy_programs += racy.strictly.empty() ? 0 : 1;
    failing_programs += racy.bugs.empty() ? 0 : 1;
  }
  // Agreement means little unless both answers are common.
  EXPECT_GE(racy_programs, count / 10);
  EXPECT_LE(racy_programs, count - (count / 10));
  EXPECT_GE(failing_programs, racy_programs / 2);
}

TEST(Races, VectorClockBehavesAsAMapOfMaxima) {
  std::mt19937_64 random(1);
  std::array<races::VectorClock, 4> trees;
  std::array<std::map<std::uint64_t, races::Epoch>, 4> maps;
  for (int step = 0; step < 2000; ++step) {
    const std::size_t one = random() % trees.size();
    const std::size_t other = random() % trees.size();
    const std::uint64_t key = (random() % 3 << 56) | (random() % 300);
    const auto raise = [&](std::uint64_t at, races::Epoch time) { maps[one][at] = std::max(maps[one][at], time); };
    if (step % 50 == 0) {
      const std::uint64_t begin = key / kWarpSize * kWarpSize;
      trees[one].forget(begin, begin + 96);
      maps[one].erase(maps[one].lower_bound(begin), maps[one].lower_bound(begin + 96));
    } else if (step % 5 == 0) {
      trees[one].join(trees[other]);
      for (const auto& [at, time] : maps[other]) raise(at, time);
    } else {
      const races::Epoch time = random() % 1000;
      trees[one].raise(key, time);
      raise(key, time);
    }
    ASSERT_EQ(trees[one].at(key), maps[one][key]);
    for (const auto& [at, time] : maps[one]) ASSERT_EQ(trees[one].at(at), time);
  }
}

}  // namespace
}  // namespace margay::check::testing
