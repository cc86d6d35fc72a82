#include "libraries/cufft/transform.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>

namespace margay::libraries::cufft {
namespace {

// Eigen's time for each point grows with the length's prime factors. Beyond this, Bluestein's way is quicker.
constexpr Size kLargestDirectFactor = 61;

bool has_large_factor(Size length) {
  for (Size factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length != 1;
}

// The transform along one axis. An awkward length becomes a convolution with a chirp, at a power of two.
class Axis {
 public:
  Axis(Size length, bool inverse)
      : length_(length),
        padded_(has_large_factor(length) ? static_cast<Size>(std::bit_ceil(std::size_t(2 * length))) : length),
        inverse_(inverse),
        spectrum_(padded_),
        spread_(padded_) {
    fft_.SetFlag(Eigen::FFT<double>::Unscaled);
    if (padded_ == length) return;
    for (Size i = 0; i < length; ++i) {
      const double half_turns = static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
      chirp_.push_back(std::polar(1.0, (inverse ? 1 : -1) * std::numbers::pi * half_turns));
      spread_[i] = spread_[(padded_ - i) % padded_] = std::conj(chirp_[i]) / static_cast<double>(padded_);
    }
    find_spectrum();
    filter_ = spectrum_;
  }

  void transform(Number* line, Size stride) {
    if (length_ == 1) return;
    if (chirp_.empty()) {
      for (Size i = 0; i < length_; ++i) spread_[i] = line[i * stride];
      find_spectrum();
      for (Size i = 0; i < length_; ++i) line[i * stride] = spectrum_[i];
      return;
    }
    for (Size i = 0; i < padded_; ++i) spread_[i] = i < length_ ? line[i * stride] * chirp_[i] : 0;
    find_spectrum();
    // Conjugating before and after turns the transform round.
    for (Size i = 0; i < padded_; ++i) spread_[i] = std::conj(spectrum_[i] * filter_[i]);
    find_spectrum();
    for (Size i = 0; i < length_; ++i) line[i * stride] = std::conj(spectrum_[i]) * chirp_[i];
  }

 private:
  void find_spectrum() {
    if (inverse_) {
      fft_.inv(spectrum_.data(), spread_.data(), padded_);
    } else {
      fft_.fwd(spectrum_.data(), spread_.data(), padded_);
    }
  }

  Size length_;
  Size padded_;
  bool inverse_;
  Eigen::FFT<double> fft_;
  std::vector<Number> spectrum_, spread_, chirp_, filter_;
};

class Transform {
 public:
  Transform(const Shape& shape, bool inverse, Size batches_at_once)
      : shape_(shape),
        length_(shape.lengths.back()),
        kept_(shape.line_length(is_complex(shape.input) ? shape.input : shape.output)),
        lines_(shape.points() / length_ * batches_at_once),
        values_(lines_ * kept_),
        line_(length_) {
    for (const Size length : shape.lengths) axes_.emplace_back(length, inverse);
  }

  Size lines() const { return lines_; }

  // The last axis comes first, unless the result is real: its other half follows only once the other axes are done.
  void run(const Lines& input, const Lines& output, Size first) {
    const bool to_real = !is_complex(shape_.output);
    const Size input_length = shape_.line_length(shape_.input);
    for (Size line = 0; line < lines_; ++line) {
      const void* from = input.start(first + line);
      for (Size i = 0; i < input_length; ++i) line_[i] = load(shape_.input, from, i * input.stride);
      if (!to_real) axes_.back().transform(line_.data(), 1);
      std::copy_n(line_.begin(), kept_, &values_[line * kept_]);
    }
    transform_outer_axes();
    const Size output_length = shape_.line_length(shape_.output);
    for (Size line = 0; line < lines_; ++line) {
      std::copy_n(&values_[line * kept_], kept_, line_.begin());
      if (to_real) {
        for (Size i = kept_; i < length_; ++i) line_[i] = std::conj(line_[length_ - i]);
        axes_.back().transform(line_.data(), 1);
      }
      void* to = output.start(first + line);
      for (Size i = 0; i < output_length; ++i) store(shape_.output, to, i * output.stride, line_[i]);
    }
  }

 private:
  void transform_outer_axes() {
    Size stride = kept_;
    for (Size axis = std::ssize(axes_) - 2; axis >= 0; --axis) {
      const Size span = stride * shape_.lengths[axis];
      for (Size start = 0; start < std::ssize(values_); start += span) {
        for (Size i = 0; i < stride; ++i) axes_[axis].transform(&values_[start + i], stride);
      }
      stride = span;
    }
  }

  const Shape& shape_;
  Size length_;
  Size kept_;
  Size lines_;
  std::vector<Number> values_;
  std::vector<Number> line_;
  std::vector<Axis> axes_;
};

}  // namespace

Size Shape::points() const {
  return std::accumulate(lengths.begin(), lengths.end(), Size{1}, std::multiplies<>());
}

void transform(const Shape& shape, bool inverse, const Lines& input, const Lines& output, bool overlapping) {
  const Size at_once = overlapping ? shape.batch : 1;
  Transform work(shape, inverse, at_once);
  for (Size round = 0; round < shape.batch / at_once; ++round) work.run(input, output, round * work.lines());
}

}  // namespace margay::libraries::cufft
