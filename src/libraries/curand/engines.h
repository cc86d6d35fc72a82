// The generators whose definitions are published: Marsaglia's XORWOW, L'Ecuyer's MRG32k3a and Salmon's Philox.
// Each is one subsequence, seeded and placed as curand_init does it in a kernel.
#pragma once

#include <array>
#include <cstdint>

namespace margay::libraries::curand {

class Xorwow {
 public:
  Xorwow(std::uint64_t seed, std::uint64_t offset);

  std::uint32_t bits() {
    shift(words_);
    weyl_ += kWeylStep;
    return words_[4] + weyl_;
  }
  // To the same place in the next subsequence, 2^67 further on.
  void next_subsequence();

  using Words = std::array<std::uint32_t, 5>;
  static void shift(Words& words) {
    const std::uint32_t mixed = words[0] ^ (words[0] >> 2);
    words = {words[1], words[2], words[3], words[4], words[4] ^ (words[4] << 4) ^ mixed ^ (mixed << 1)};
  }

 private:
  static constexpr std::uint32_t kWeylStep = 362437;

  Words words_;
  std::uint32_t weyl_;
};

class Mrg32k3a {
 public:
  static constexpr std::uint64_t kFirstModulus = 4294967087;
  static constexpr std::uint64_t kSecondModulus = 4294944443;
  using Words = std::array<std::uint32_t, 3>;

  Mrg32k3a(std::uint64_t seed, std::uint64_t offset);

  // From 1 to the first modulus.
  std::uint32_t next();
  // The same, stretched over 32 bits by cuRAND's factor.
  std::uint32_t bits() { return static_cast<std::uint32_t>(next() * 1.000000048662); }
  // 2^76 further on.
  void next_subsequence();

 private:
  Words first_;
  Words second_;
};

class Philox {
 public:
  // `block` counts in fours of results.
  Philox(std::uint64_t seed, std::uint64_t block) : key_(seed), block_(block) {}

  std::uint32_t bits() {
    if (used_ == results_.size()) encrypt();
    return results_[used_++];
  }
  void next_subsequence() { ++subsequence_; }

 private:
  void encrypt();

  std::uint64_t key_;
  std::uint64_t block_;
  std::array<std::uint32_t, 4> results_ = {};
  std::uint32_t subsequence_ = 0;
  std::uint32_t used_ = 4;
};

}  // namespace margay::libraries::curand
