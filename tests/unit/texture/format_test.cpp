#include "texture/format.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace margay::texture {
namespace {

TEST(Format, TouchesNothingPastTheLastTexel) {
  constexpr std::size_t kPage = 4096;
  void* const pages = mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* const end = static_cast<std::byte*>(pages) + kPage;
  ASSERT_EQ(mprotect(end, kPage, PROT_NONE), 0);
  for (const std::uint8_t bits : {8, 16, 32}) {
    for (const std::uint8_t channels : {1, 2, 4}) {
      const Format format{.bits = bits, .channels = channels};
      Texel texel{};
      for (unsigned channel = 0; channel < channels; ++channel) texel[channel] = 200 + channel;
      format.pack(texel, end - format.bytes());
      EXPECT_EQ(format.unpack(end - format.bytes()), texel);
    }
  }
  munmap(pages, 2 * kPage);
}

}  // namespace
}  // namespace margay::texture
