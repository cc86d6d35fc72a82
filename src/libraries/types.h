// The types of the elements that libraries work on. A routine takes its type as a value, so it is compiled once.
#pragma once

#include <complex>
#include <cstdint>
#include <string_view>

namespace margay::libraries {

// A number of elements, or a distance between them.
using Size = std::int64_t;

// Numbered as cudaDataType, so that a call can take one as a parameter.
enum class Type : int {
  kFloat = 0,
  kDouble = 1,
  kHalf = 2,
  kInt8 = 3,
  kComplexFloat = 4,
  kComplexDouble = 5,
  kComplexHalf = 6,
  kComplexInt8 = 7,
  kUint8 = 8,
  kInt32 = 10,
  kUint32 = 12,
  kBfloat16 = 14,
  kComplexBfloat16 = 15,
  kInt16 = 20,
  kUint16 = 22,
  kInt64 = 24,
  kUint64 = 26,
  kE4m3 = 28,
  kE5m2 = 29,
  kTf32 = -2,  // only a kind of arithmetic
};

// Whether it is one of the above. The functions below refuse any other.
bool is_known(Type type);
std::size_t size_of(Type type);
// "float", "cuDoubleComplex"
std::string_view name_of(Type type);
bool is_complex(Type type);
bool is_integer(Type type);
// The type of a complex type's parts, and any other type itself.
Type real_of(Type type);

// BLAS's letters S, D, C, Z and H, in either case.
Type type_of_letter(char letter);

// Holds every element exactly, except integers beyond 2^53.
using Number = std::complex<double>;

// Element `index` of an array in margay's own memory. A store rounds to the nearest, and saturates an integer or fp8.
Number load(Type type, const void* array, Size index = 0);
void store(Type type, void* array, Size index, Number value);
// The same for `count` adjacent elements, and much quicker between float and the narrower types.
void convert(Type to_type, void* to, Type from_type, const void* from, Size count);

}  // namespace margay::libraries
