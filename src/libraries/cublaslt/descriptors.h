// cuBLASLt's descriptors. A program may make room for one itself, so each is plain data that fits the header's size.
#pragma once

#include "libraries/cublas/routine.h"

namespace margay::libraries::cublaslt {

using cublas::Code;
using cublas::Op;

inline constexpr Type kDefaultType{-1};

struct MatrixLayout {
  enum class Order : int { kColumns, kRows };

  Type type = Type::kFloat;
  Order order = Order::kColumns;
  Size rows = 0;
  Size columns = 0;
  Size leading = 0;
  Size stride = 0;
  Size plane_offset = 0;
  int batches = 1;
  int through_pointers = 0;

  bool by_rows() const { return order == Order::kRows; }
};

struct MatmulDescription {
  // The bits of an epilogue.
  static constexpr unsigned kRelu = 2;
  static constexpr unsigned kBias = 4;
  static constexpr unsigned kReluGradient = 8;
  static constexpr unsigned kBiasGradient = 16;
  static constexpr unsigned kGelu = 32;
  static constexpr unsigned kGeluGradient = 64;
  static constexpr unsigned kAuxiliary = 128;
  static constexpr unsigned kBiasGradientOfA = 256;
  static constexpr unsigned kBiasGradientOfB = 512;
  static constexpr unsigned kWritesBias = kBiasGradient | kBiasGradientOfA | kBiasGradientOfB;

  static constexpr int kAlphaVector = 4;  // a pointer mode, in which beta is on the host
  static constexpr int kScaleVector = 3;  // a scale mode: one for each row of A, or each column of B

  int compute = 0;
  Type scale_type = Type::kFloat;
  int pointer_mode = 0;
  Op transa = Op::kNone;
  Op transb = Op::kNone;
  Op transc = Op::kNone;
  int fill_mode = 2;
  unsigned epilogue = 1;
  int multiprocessors = 0;
  int reserved = 0;
  Type bias_type = kDefaultType;
  Type aux_type = kDefaultType;
  int a_scale_mode = 0;
  int b_scale_mode = 0;
  int c_scale_mode = 0;
  int d_scale_mode = 0;
  int aux_scale_mode = 0;
  int d_out_scale_mode = 0;
  void* bias = nullptr;
  Size bias_stride = 0;
  void* aux = nullptr;
  Size aux_leading = 0;
  Size aux_stride = 0;
  Size alpha_stride = 0;
  void* a_scale = nullptr;
  void* b_scale = nullptr;
  void* c_scale = nullptr;
  void* d_scale = nullptr;
  void* d_amax = nullptr;
  void* aux_scale = nullptr;
  void* aux_amax = nullptr;
  void* d_out_scale = nullptr;
  void* emulation = nullptr;
  char fast_accumulation = 0;

  bool has(unsigned bits) const { return (epilogue & bits) != 0; }
  // Whether the auxiliary matrix is one of bits.
  bool has_mask() const { return has(kAuxiliary) && has(kRelu | kReluGradient); }
};

struct TransformDescription {
  Type scale_type = Type::kFloat;
  int pointer_mode = 0;
  Op transa = Op::kNone;
  Op transb = Op::kNone;
};

// A handle of cuBLAS serves as one of cuBLASLt.
void check_handle(const void* handle);

void list_descriptors(Table& table);
void list_matmul(Table& table);
void list_transform(Table& table);

}  // namespace margay::libraries::cublaslt
