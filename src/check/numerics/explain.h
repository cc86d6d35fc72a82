// The wording of the numerics checker's findings.
#pragma once

#include <array>

#include "check/finding.h"
#include "isa/non_finite.h"

namespace margay::check {

// One lane's making of a NaN or an infinity.
struct Birth {
  Place place;
  isa::Finiteness made = isa::Finiteness::kNan;
  std::array<std::uint64_t, 3> sources{};  // of an atomic, the cell and the addend
  std::shared_ptr<const Birth> cause;      // of the infinity from which this NaN was made, if that was followed

  const Birth& first() const { return cause ? *cause : *this; }
};

// Of a pair, `half` is 0 or 1.
double real_value(ptx::Type type, std::uint64_t bits, unsigned half = 0);
// With enough digits to tell it from its neighbours.
std::string real_text(ptx::Type type, double value);
// "half precision"
std::string_view precision_of(ptx::Type type);
// "a NaN"
std::string_view name_of(isa::Finiteness value);

Finding explain_birth(const Birth& birth, Place store);

}  // namespace margay::check
