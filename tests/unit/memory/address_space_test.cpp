#include "memory/address_space.h"

#include <gtest/gtest.h>

#include "memory/translation_cache.h"

namespace margay::memory {
namespace {

TEST(AddressSpace, PaddingIsReachableUnlessItIsExact) {
  AddressSpace loose;
  const AllocationPtr padded = loose.allocate({.size = 100});
  EXPECT_EQ(loose.find(padded->address + 511), padded);
  EXPECT_EQ(loose.find(padded->address + 512), nullptr);

  AddressSpace exact;
  exact.make_exact();
  const AllocationPtr tight = exact.allocate({.size = 100});
  EXPECT_EQ(exact.find(tight->address + 99), tight);
  EXPECT_EQ(exact.find(tight->address + 100), nullptr);
  EXPECT_EQ(exact.nearest(tight->address + 100), tight);
}

TEST(AddressSpace, AFreedAddressIsNotUsedAgain) {
  AddressSpace space;
  const AllocationPtr first = space.allocate({.size = 64});
  EXPECT_TRUE(space.release(first));
  EXPECT_FALSE(space.release(first));
  EXPECT_NE(space.allocate({.size = 64})->address, first->address);
  EXPECT_EQ(space.bytes_used(0), 64);
}

TEST(AddressSpace, TheHostAndTheWorkersSeeTheSameManagedBytes) {
  AddressSpace space;
  space.make_exact();
  const AllocationPtr managed = space.allocate({.kind = Kind::kManaged, .size = 8});
  *static_cast<std::byte*>(managed->address.as_pointer()) = std::byte{7};
  EXPECT_NE(managed->bytes, managed->address.as_pointer());
  EXPECT_EQ(*managed->bytes, std::byte{7});
}

TEST(AddressSpace, RefusesMoreThanTheMachineHas) {
  AddressSpace space;
  EXPECT_EQ(space.allocate({.size = UINT64_MAX - 1}), nullptr);
}

TEST(TranslationCache, ForgetsWhatIsReleased) {
  AddressSpace space;
  TranslationCache cache(space);
  const AllocationPtr allocation = space.allocate({.size = 512});
  const std::uint64_t address = allocation->address.value();
  EXPECT_NE(cache.find(0, address + 508, 4), nullptr);
  EXPECT_EQ(cache.find(0, address + 509, 4), nullptr);
  space.release(allocation);
  cache.refresh();
  EXPECT_EQ(cache.find(0, address, 4), nullptr);
}

TEST(TranslationCache, KeepsASmallAllocationAliveWhileAnEntryNamesIt) {
  AddressSpace space;
  TranslationCache cache(space);
  AllocationPtr first = space.allocate({.size = 16});
  const std::weak_ptr<Allocation> watched = first;
  ASSERT_NE(cache.find(0, first->address.value(), 4), nullptr);
  space.release(std::exchange(first, nullptr));
  // Enough to take its place among the small ones.
  for (int i = 0; i < 5000; ++i) ASSERT_NE(cache.find(1, space.allocate({.size = 16})->address.value(), 4), nullptr);
  EXPECT_FALSE(watched.expired());
}

}  // namespace
}  // namespace margay::memory
