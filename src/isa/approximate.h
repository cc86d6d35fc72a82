// sin.approx and cos.approx, for the stand-ins of libraries whose kernels use them.
#pragma once

namespace margay::isa {

float approximate_sine(float radians);
float approximate_cosine(float radians);

}  // namespace margay::isa
