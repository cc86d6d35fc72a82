// Results come from many subsequences in turn, as from the threads of the real library's kernel. A turn gives one
// result, or a pair of normal ones, and takes as many bits as those need. Philox's turn gives four.
//
// Integers and uniform numbers have a GPU's bits. The others can differ in their last places, as logarithms do.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "device/context.h"
#include "isa/approximate.h"
#include "libraries/curand/engines.h"
#include "libraries/curand/poisson.h"
#include "libraries/curand/sequence.h"

namespace margay::libraries::curand {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;

// Uniform numbers exclude 0 and include 1.
template <class Engine>
double uniform_double(Engine& engine) {
  const std::uint64_t low = engine.bits();
  return (static_cast<double>(low ^ (std::uint64_t{engine.bits()} << 21)) * 0x1p-53) + 0x1p-54;
}

double uniform_double(Mrg32k3a& engine) {
  return engine.next() * 2.3283065498378288e-10;  // about the reciprocal of its modulus
}

template <class Engine>
float uniform_float(Engine& engine, float scale = 1) {
  return std::fma(static_cast<float>(engine.bits()), scale * 0x1p-32F, scale * 0x1p-33F);
}

float uniform_float(Mrg32k3a& engine, float scale = 1) {
  return static_cast<float>(uniform_double(engine)) * scale;
}

template <class Engine>
struct Subsequence : Engine {
  std::optional<float> spare_normal;  // the second of a pair, which its next Poisson result takes
};

template <class Engine>
class Sampler {
 public:
  Sampler(const Request& request, bool on_host) : request_(request), on_host_(on_host) {
    if (request.distribution == Distribution::kPoisson) poisson_.emplace(request.mean);
  }

  // Writes one result, or two normal ones, and returns their end.
  std::byte* draw(Subsequence<Engine>& subsequence, std::byte* output) const {
    Engine& engine = subsequence;
    const bool wide = request_.type == Type::kDouble;
    if (request_.normal())
      return wide ? put(output, scaled(double_pair(engine))) : put(output, scaled(float_pair(engine)));
    if (request_.distribution == Distribution::kUniform) {
      return wide ? put(output, uniform_double(engine)) : put(output, uniform_float(engine));
    }
    if (!poisson_) return put(output, engine.bits());
    if (poisson_->has_table()) return put(output, poisson_->from_bits(engine.bits()));
    if (const auto spare = std::exchange(subsequence.spare_normal, {}))
      return put(output, poisson_->from_normal(*spare));
    const auto [first, second] = float_pair(engine);
    subsequence.spare_normal = second;
    return put(output, poisson_->from_normal(first));
  }

 private:
  template <class Value>
  static std::byte* put(std::byte* output, const Value& value) {
    std::memcpy(output, &value, sizeof value);
    return output + sizeof value;
  }

  template <class Real>
  std::array<Real, 2> scaled(std::array<Real, 2> pair) const {
    for (Real& value : pair) {
      value = std::fma(value, static_cast<Real>(request_.deviation), static_cast<Real>(request_.mean));
      if (request_.distribution == Distribution::kLogNormal) value = std::exp(value);
    }
    return pair;
  }

  // Box and Muller's transform. A GPU takes its sines of floats from the special function unit.
  std::array<float, 2> float_pair(Engine& engine) const {
    const float radius = std::sqrt(-2 * std::log(uniform_float(engine)));
    const float angle = uniform_float(engine, kTurn);
    if (on_host_) return {radius * std::sin(angle), radius * std::cos(angle)};
    return {radius * isa::approximate_sine(angle), radius * isa::approximate_cosine(angle)};
  }

  std::array<double, 2> double_pair(Engine& engine) const {
    const double radius = std::sqrt(-2 * std::log(uniform_double(engine)));
    const double angle = 2 * std::numbers::pi * uniform_double(engine);
    return {radius * std::sin(angle), radius * std::cos(angle)};
  }

  Request request_;
  bool on_host_;
  std::optional<Poisson> poisson_;
};

template <class Engine>
class Interleaved final : public Sequence {
 public:
  Interleaved(const Settings& settings, std::size_t subsequences) : settings_(settings), count_(subsequences) {}

  void generate(const Request& request, void* output) override {
    const Lock lock(mutex_);
    if (engines_.empty()) seed();
    const Sampler<Engine> sampler(request, settings_.on_host);
    const std::size_t size = size_of(request.type);
    auto* next = static_cast<std::byte*>(output);
    std::byte* const end = next + (request.count * size);
    std::size_t turn = request.position / kPerTurn % count_;
    for (std::size_t skipped = request.position % kPerTurn * size; next != end; skipped = 0) {
      if constexpr (kPerTurn == 1) {
        next = sampler.draw(engines_[turn], next);
      } else {
        // A turn that a call leaves unfinished is drawn again by the next call.
        Subsequence<Engine> engine = engines_[turn];
        std::array<std::byte, kPerTurn * sizeof(double)> results;
        std::byte* drawn = results.data();
        while (drawn != results.data() + (kPerTurn * size)) drawn = sampler.draw(engine, drawn);
        const std::size_t taken = std::min<std::size_t>((kPerTurn * size) - skipped, end - next);
        next = std::copy_n(&results[skipped], taken, next);
        if (skipped + taken == kPerTurn * size) engines_[turn] = engine;
      }
      turn = turn + 1 == count_ ? 0 : turn + 1;
    }
  }

 private:
  static constexpr std::size_t kPerTurn = std::is_same_v<Engine, Philox> ? 4 : 1;

  void seed() MARGAY_REQUIRES(mutex_) {
    const std::uint64_t turns = settings_.offset / kPerTurn;
    Engine engine(settings_.seed, turns / count_);
    engines_.reserve(count_);
    for (; engines_.size() < count_; engine.next_subsequence()) engines_.push_back({engine});
    for (std::size_t i = 0; i < turns % count_ * kPerTurn; ++i) engines_[i / kPerTurn].bits();
  }

  const Settings settings_;
  const std::size_t count_;
  Mutex mutex_;  // a program may use one generator in streams that are not ordered
  std::vector<Subsequence<Engine>> engines_ MARGAY_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<Sequence> computed_sequence(const Settings& settings) {
  // The numbers of subsequences are the manual's. It leaves those of the dynamic ordering to the card; they are an
  // H200's, in proportion to the multiprocessors where that fits.
  const bool dynamic = settings.ordering == Ordering::kDynamic;
  const std::size_t multiprocessors = dynamic ? device::current_context().device.card().multiprocessors : 0;
  if (settings.kind == Kind::kXorwow) return std::make_shared<Interleaved<Xorwow>>(settings, dynamic ? 2816 : 4096);
  if (settings.kind == Kind::kPhilox) {
    return std::make_shared<Interleaved<Philox>>(settings, dynamic ? multiprocessors * 512 : 65536);
  }
  const std::size_t fixed = settings.ordering == Ordering::kLegacy ? 4096 : 81920;
  return std::make_shared<Interleaved<Mrg32k3a>>(settings, dynamic ? multiprocessors * 2048 : fixed);
}

}  // namespace margay::libraries::curand
