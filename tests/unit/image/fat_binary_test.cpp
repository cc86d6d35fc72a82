#include "image/fat_binary.h"

#include <gmock/gmock.h>
#include <lz4.h>
#include <zstd.h>

#include "base/diagnostics.h"
#include "image/device_code.h"

namespace margay::image {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::uint16_t kPtx = 1;
constexpr std::uint16_t kCubin = 2;
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
constexpr std::uint64_t kArchSpecific = 0x100000;
constexpr std::uint64_t kFamilySpecific = 0x200000;

template <class T>
void put(std::string& bytes, std::size_t offset, T value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

std::string entry(std::uint16_t kind, std::uint32_t arch, const std::string& code = "code", std::uint64_t flags = 0) {
  std::string payload = code;
  if ((flags & (kLz4 | kZstd)) != 0) {
    payload.resize(code.size() + 1024);
    const int room = static_cast<int>(payload.size());
    payload.resize(flags == kLz4
                       ? LZ4_compress_default(code.data(), payload.data(), static_cast<int>(code.size()), room)
                       : ZSTD_compress(payload.data(), room, code.data(), code.size(), 1));
  }
  std::string header(64, '\0');
  put(header, 0, kind);
  put<std::uint32_t>(header, 4, header.size());
  put<std::uint64_t>(header, 8, payload.size());
  put<std::uint32_t>(header, 16, payload.size());
  put(header, 28, arch);
  put(header, 40, flags);
  put<std::uint64_t>(header, 56, code.size());
  return header + payload;
}

std::string container(const std::string& entries) {
  std::string header(16, '\0');
  put<std::uint32_t>(header, 0, 0xba55ed50);
  put<std::uint16_t>(header, 6, header.size());
  put<std::uint64_t>(header, 8, entries.size());
  return header + entries;
}

TEST(FatBinary, UnpacksEachCodec) {
  std::string text;
  text.resize(20'000'000, 'x');  // more than zstd is given room for at first
  for (const std::uint64_t codec : {std::uint64_t{0}, kLz4, kZstd}) {
    const std::string bytes = container(entry(kPtx, 90, text + '\0', codec));
    EXPECT_TRUE(FatBinary::parse(bytes).entries().at(0).unpack() == text) << codec;
  }
}

TEST(FatBinary, ChoosesTheNewestCodeThatRuns) {
  const std::string bytes =
      container(entry(kPtx, 75) + entry(kPtx, 90, "", kArchSpecific) + entry(kPtx, 80) + entry(kCubin, 80));
  const FatBinary binary = FatBinary::parse(bytes);
  EXPECT_EQ(binary.best(EntryKind::kPtx, 70), nullptr);
  EXPECT_EQ(binary.best(EntryKind::kPtx, 86)->target(), "compute_80");
  EXPECT_EQ(binary.best(EntryKind::kPtx, 90)->target(), "compute_90a");
  EXPECT_EQ(binary.best(EntryKind::kPtx, 100)->target(), "compute_80");
  EXPECT_EQ(binary.best(EntryKind::kCubin, 86)->target(), "sm_80");
  EXPECT_EQ(binary.best(EntryKind::kCubin, 90), nullptr);
}

TEST(FatBinary, KeepsCodeToItsArchitectureOrFamily) {
  const std::string bytes = container(entry(kPtx, 100) + entry(kPtx, 100, "", kFamilySpecific) +
                                      entry(kPtx, 100, "", kArchSpecific) + entry(kPtx, 120, "", kFamilySpecific));
  const FatBinary binary = FatBinary::parse(bytes);
  EXPECT_EQ(binary.best(EntryKind::kPtx, 100)->target(), "compute_100a");
  EXPECT_EQ(binary.best(EntryKind::kPtx, 103)->target(), "compute_100f");
  EXPECT_EQ(binary.best(EntryKind::kPtx, 110)->target(), "compute_100");
  EXPECT_EQ(binary.best(EntryKind::kPtx, 121)->target(), "compute_120f");
}

TEST(DeviceCode, AdviceToRebuildKeepsTheTargetsSuffix) {
  const std::string bytes = container(entry(kCubin, 100, "", kArchSpecific));
  EXPECT_THAT(DeviceCode(FatBinary::parse(bytes)).no_ptx_advice(), HasSubstr("-arch=sm_100a,"));
}

TEST(FatBinary, RefusesEveryTruncation) {
  const std::string bytes = container(entry(kPtx, 90));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(FatBinary::parse(Bytes(bytes).substr(0, size)), Error);
}

TEST(FatBinary, RefusesAFalseSize) {
  for (const std::uint64_t codec : {kLz4, kZstd}) {
    std::string bytes = container(entry(kPtx, 90, "code", codec));
    const auto unpack = [&] { FatBinary::parse(bytes).entries().at(0).unpack(); };
    put(bytes, 16 + 56, std::uint64_t{1} << 40);
    EXPECT_THAT(unpack, ThrowsMessage<Error>(HasSubstr("limit")));
    put(bytes, 16 + 56, kMaxUnpackedBytes);
    EXPECT_THAT(unpack, ThrowsMessage<Error>(HasSubstr("damaged")));
  }
}

TEST(DeviceCode, ADeviceLinkHasTheObjectsPtxWithoutTheDeviceRuntime) {
  const std::string linked = container(entry(kCubin, 90));
  const std::string own = container(entry(kPtx, 80));
  const std::string runtime = container(entry(
      kPtx, 121, ".entry __nv_static_52__f4510a67_22_cuda_device_runtime_cu_3" + std::string(800'000, ' '), kZstd));

  const DeviceCode code(FatBinary::parse(linked), {FatBinary::parse(own), FatBinary::parse(runtime)});
  EXPECT_EQ(code.least_capability(), 80);
  EXPECT_EQ(code.ptx_for(90).size(), 1);
  EXPECT_TRUE(code.ptx_for(75).empty());
  EXPECT_NE(code.cubin_for(90), nullptr);
  EXPECT_FALSE(DeviceCode(FatBinary::parse(linked), {FatBinary::parse(runtime)}).has_ptx());
}

}  // namespace
}  // namespace margay::image
