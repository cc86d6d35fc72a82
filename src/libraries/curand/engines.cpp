// XORWOW and MRG32k3a are linear, so many steps at once are a power of the matrix of one step.
#include "libraries/curand/engines.h"

#include <cstddef>

namespace margay::libraries::curand {
namespace {

// A linear map, as the images of the unit vectors.
struct BitMatrix {
  std::array<Xorwow::Words, 160> columns;

  Xorwow::Words apply(const Xorwow::Words& words) const {
    Xorwow::Words sum = {};
    for (std::size_t bit = 0; bit < columns.size(); ++bit) {
      if ((words[bit / 32] >> (bit % 32) & 1) == 0) continue;
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] ^= columns[bit][i];
    }
    return sum;
  }
};

struct ModularMatrix {
  std::array<Mrg32k3a::Words, 3> columns;
  std::uint64_t modulus;

  Mrg32k3a::Words apply(const Mrg32k3a::Words& words) const {
    Mrg32k3a::Words result;
    for (std::size_t row = 0; row < 3; ++row) {
      std::uint64_t sum = 0;
      for (std::size_t i = 0; i < 3; ++i) sum += std::uint64_t{columns[i][row]} * words[i] % modulus;
      result[row] = sum % modulus;
    }
    return result;
  }
};

// To the power of 2^times.
template <class Matrix>
Matrix squared(Matrix matrix, int times = 1) {
  for (int i = 0; i < times; ++i) {
    const Matrix factor = matrix;
    for (auto& column : matrix.columns) column = factor.apply(column);
  }
  return matrix;
}

template <class Matrix, class Words>
Words advanced(Words words, Matrix step, std::uint64_t count) {
  for (; count != 0; count /= 2, step = squared(step)) {
    if (count % 2 != 0) words = step.apply(words);
  }
  return words;
}

BitMatrix xorwow_step() {
  BitMatrix step = {};
  for (std::size_t bit = 0; bit < step.columns.size(); ++bit) {
    step.columns[bit][bit / 32] = 1U << (bit % 32);
    Xorwow::shift(step.columns[bit]);
  }
  return step;
}

constexpr std::uint64_t kM1 = Mrg32k3a::kFirstModulus;
constexpr std::uint64_t kM2 = Mrg32k3a::kSecondModulus;
constexpr ModularMatrix kFirstStep = {{{{0, 0, kM1 - 810728}, {1, 0, 1403580}, {0, 1, 0}}}, kM1};
constexpr ModularMatrix kSecondStep = {{{{0, 0, kM2 - 1370589}, {1, 0, 0}, {0, 1, 527612}}}, kM2};

// The last row of a step's matrix is the recurrence.
std::uint32_t recur(Mrg32k3a::Words& words, const ModularMatrix& step) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < 3; ++i) sum += std::uint64_t{step.columns[i][2]} * words[i] % step.modulus;
  words = {words[1], words[2], static_cast<std::uint32_t>(sum % step.modulus)};
  return words[2];
}

}  // namespace

Xorwow::Xorwow(std::uint64_t seed, std::uint64_t offset) {
  // Marsaglia's initial state, disturbed by the two halves of the seed.
  const std::uint32_t low = (static_cast<std::uint32_t>(seed) ^ 0xaad26b49U) * 1099087573U;
  const std::uint32_t high = (static_cast<std::uint32_t>(seed >> 32) ^ 0xf7dcefddU) * 2591861531U;
  const Words start = {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low};
  words_ = advanced(start, xorwow_step(), offset);
  weyl_ = 6615241 + low + high + (static_cast<std::uint32_t>(offset) * kWeylStep);
}

void Xorwow::next_subsequence() {
  static const BitMatrix kJump = squared(xorwow_step(), 67);
  words_ = kJump.apply(words_);
}

Mrg32k3a::Mrg32k3a(std::uint64_t seed, std::uint64_t offset) {
  // L'Ecuyer's initial state of 12345 throughout, times the two halves of the seed in turn.
  const std::uint64_t low = seed == 0 ? 1 : (seed & 0xffffffff) ^ 0x55555555;
  const std::uint64_t high = seed == 0 ? 1 : (seed >> 32) ^ 0xaaaaaaaa;
  const auto start = [](std::uint64_t outer, std::uint64_t middle, std::uint64_t modulus) {
    const auto word = [&](std::uint64_t factor) { return static_cast<std::uint32_t>(12345 * factor % modulus); };
    return Words{word(outer), word(middle), word(outer)};
  };
  first_ = advanced(start(low, high, kM1), kFirstStep, offset);
  second_ = advanced(start(high, low, kM2), kSecondStep, offset);
}

std::uint32_t Mrg32k3a::next() {
  const std::uint32_t first = recur(first_, kFirstStep);
  const std::uint32_t second = recur(second_, kSecondStep);
  return first > second ? first - second : first - second + kM1;
}

void Mrg32k3a::next_subsequence() {
  static const ModularMatrix kFirstJump = squared(kFirstStep, 76);
  static const ModularMatrix kSecondJump = squared(kSecondStep, 76);
  first_ = kFirstJump.apply(first_);
  second_ = kSecondJump.apply(second_);
}

void Philox::encrypt() {
  const auto low = [](std::uint64_t both) { return static_cast<std::uint32_t>(both); };
  std::array<std::uint32_t, 4> words = {low(block_), low(block_ >> 32), subsequence_, 0};
  std::array<std::uint32_t, 2> key = {low(key_), low(key_ >> 32)};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * words[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * words[2];
    words = {low(second >> 32) ^ words[1] ^ key[0], low(second), low(first >> 32) ^ words[3] ^ key[1], low(first)};
    key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
  }
  results_ = words;
  used_ = 0;
  ++block_;
}

}  // namespace margay::libraries::curand
