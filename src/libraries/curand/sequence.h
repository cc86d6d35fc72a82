// What a generator gives out from one seed, ordering and offset, call after call.
#pragma once

#include <cstdint>
#include <memory>

#include "libraries/types.h"

namespace margay::libraries::curand {

// Numbered as curandRngType_t and curandOrdering_t.
enum class Kind : int {
  kPseudoDefault = 100,
  kXorwow = 101,
  kMrg32k3a = 121,
  kMtgp32 = 141,
  kMt19937 = 142,
  kPhilox = 161,
  kQuasiDefault = 200,
  kSobol32 = 201,
  kScrambledSobol32 = 202,
  kSobol64 = 203,
  kScrambledSobol64 = 204,
};
enum class Ordering : int { kBest = 100, kDefault = 101, kSeeded = 102, kLegacy = 103, kDynamic = 104, kQuasi = 201 };

struct Settings {
  Kind kind;
  bool on_host;
  Ordering ordering;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  unsigned dimensions = 1;

  bool quasi() const { return kind >= Kind::kQuasiDefault; }
  bool mersenne() const { return kind == Kind::kMtgp32 || kind == Kind::kMt19937; }
};

enum class Distribution : std::uint8_t { kBits, kUniform, kNormal, kLogNormal, kPoisson };

struct Request {
  Distribution distribution;
  Type type;
  std::uint64_t count;
  double mean = 0;  // or lambda
  double deviation = 0;
  // The offset of the first result. As on a GPU, a graph keeps it from one launch to the next, while the state moves
  // on.
  std::uint64_t position = 0;

  bool normal() const { return distribution == Distribution::kNormal || distribution == Distribution::kLogNormal; }
};

// Making one is quick: its state comes into being with its first results, on a worker.
class Sequence {
 public:
  virtual ~Sequence() = default;
  virtual void generate(const Request& request, void* output) = 0;
};

// XORWOW, MRG32k3a and Philox, in any ordering but the seeded one.
std::shared_ptr<Sequence> computed_sequence(const Settings& settings);

// The others rest on tables that are NVIDIA's, so they come from the host generator in the user's own libcurand, which
// needs no GPU. These two refuse the call at hand if there is none.
std::shared_ptr<Sequence> installed_sequence(const Settings& settings);
void* installed_function(const char* name);

// So many results of one sequence, and then another.
std::shared_ptr<Sequence> spliced(std::shared_ptr<Sequence> first, std::uint64_t count,
                                  std::shared_ptr<Sequence> second);

}  // namespace margay::libraries::curand
