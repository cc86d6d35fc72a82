#include "libraries/cublaslt/descriptors.h"

#include <fmt/core.h>

#include <cstring>
#include <optional>
#include <span>

#include "device/context.h"

namespace margay::libraries::cublaslt {
namespace {

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::uint64_t implementations = UINT64_MAX;
  int search_mode = 0;
  int reduction_schemes = 7;
  int a_alignment = 256;
  int b_alignment = 256;
  int c_alignment = 256;
  int d_alignment = 256;
  float waves = 0;
};

// There is one algorithm, and its settings are kept only to be read back.
struct Algorithm {
  std::array<int, 7> settings = {0, 0, 1};
  std::array<std::uint16_t, 2> shapes = {};
};

static_assert(sizeof(MatrixLayout) <= 64 && sizeof(MatmulDescription) <= 256 && sizeof(Preference) <= 64 &&
              sizeof(Algorithm) <= 64);

using Field = std::span<std::byte>;

template <class T>
Field bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

// For a number that names no attribute.
constexpr std::nullopt_t kNoField = std::nullopt;
Field bytes_of(const std::nullopt_t& /*none*/) {
  return {};
}

template <class... Members>
std::vector<Field> fields(Members&... members) {
  return {bytes_of(members)...};
}

// Each descriptor's attributes, by number.
std::vector<Field> fields_of(MatrixLayout& layout) {
  return fields(layout.type, layout.order, layout.rows, layout.columns, layout.leading, layout.batches, layout.stride,
                layout.plane_offset, layout.through_pointers);
}

std::vector<Field> fields_of(MatmulDescription& d) {
  return fields(d.compute, d.scale_type, d.pointer_mode, d.transa, d.transb, d.transc, d.fill_mode, d.epilogue, d.bias,
                kNoField,
                // 10
                d.bias_stride, d.aux, d.aux_leading, d.aux_stride, d.alpha_stride, d.multiprocessors, d.reserved,
                d.a_scale, d.b_scale, d.c_scale,
                // 20
                d.d_scale, d.d_amax, d.aux_type, d.aux_scale, d.aux_amax, d.fast_accumulation, d.bias_type, kNoField,
                kNoField, kNoField,
                // 30
                kNoField, d.a_scale_mode, d.b_scale_mode, d.c_scale_mode, d.d_scale_mode, d.aux_scale_mode,
                d.d_out_scale, d.d_out_scale_mode, d.emulation);
}

std::vector<Field> fields_of(TransformDescription& d) {
  return fields(d.scale_type, d.pointer_mode, d.transa, d.transb);
}

std::vector<Field> fields_of(Preference& p) {
  return fields(p.search_mode, p.workspace_bytes, kNoField, p.reduction_schemes, kNoField, p.a_alignment, p.b_alignment,
                p.c_alignment, p.d_alignment, p.waves, kNoField, kNoField, p.implementations);
}

std::vector<Field> fields_of(Algorithm& algorithm) {
  std::vector<Field> all;
  all.reserve(std::size(algorithm.settings) + std::size(algorithm.shapes));
  for (int& setting : algorithm.settings) all.push_back(bytes_of(setting));
  for (std::uint16_t& shape : algorithm.shapes) all.push_back(bytes_of(shape));
  return all;
}

Field field_at(const std::vector<Field>& fields, int attribute) {
  if (attribute >= 0 && attribute < std::ssize(fields) && !fields[attribute].empty()) return fields[attribute];
  fail(Code::kInvalidValue, fmt::format("there is no attribute {}", attribute));
}

void check_buffer(Field field, const void* buffer, std::size_t size) {
  require(buffer != nullptr, "buf is null");
  if (size == field.size()) return;
  fail(Code::kInvalidValue, fmt::format("sizeInBytes is {}, and the attribute takes {}", size, field.size()));
}

void give_field(Field field, void* buffer, std::size_t size, std::size_t* written) {
  if (size == 0) {
    need(written) = field.size();
    return;
  }
  check_buffer(field, buffer, size);
  std::memcpy(buffer, field.data(), size);
  if (written != nullptr) *written = size;
}

template <class Descriptor>
void set_attribute(Descriptor* descriptor, int attribute, const void* buffer, std::size_t size) {
  const Field field = field_at(fields_of(need(descriptor)), attribute);
  check_buffer(field, buffer, size);
  std::memcpy(field.data(), buffer, size);
}

template <class Descriptor>
void get_attribute(Descriptor* descriptor, int attribute, void* buffer, std::size_t size, std::size_t* written) {
  give_field(field_at(fields_of(need(descriptor)), attribute), buffer, size, written);
}

// The arguments are the descriptor's first members.
template <class Descriptor, class... Members>
void create_descriptor(Descriptor** descriptor, Members... members) {
  need(descriptor) = new Descriptor{members...};
}

template <class Descriptor, class... Members>
void initialize(Descriptor* descriptor, std::size_t size, Members... members) {
  if (size < sizeof(Descriptor)) fail(Code::kAllocationFailed, "the descriptor has too little room");
  need(descriptor) = {members...};
}

template <class Descriptor>
void destroy_descriptor(Descriptor* descriptor) {
  delete descriptor;
}

void create_layout(MatrixLayout** layout, Type type, Size rows, Size columns, Size leading) {
  create_descriptor(layout, type, MatrixLayout::Order::kColumns, rows, columns, leading);
}

void initialize_layout(MatrixLayout* layout, std::size_t size, Type type, Size rows, Size columns, Size leading) {
  initialize(layout, size, type, MatrixLayout::Order::kColumns, rows, columns, leading);
}

void get_algorithm_ids(void* handle, int /*compute*/, Type /*scale*/, Type /*a*/, Type /*b*/, Type /*c*/, Type /*d*/,
                       int requested, int* ids, int* count) {
  check_handle(handle);
  require(requested > 0, "requestedAlgoCount must be positive");
  need(ids) = 0;
  need(count) = 1;
}

void initialize_algorithm(void* handle, int /*compute*/, Type /*scale*/, Type /*a*/, Type /*b*/, Type /*c*/, Type /*d*/,
                          int id, Algorithm* algorithm) {
  check_handle(handle);
  need(algorithm) = {};
  algorithm->settings[0] = id;
}

void get_capability(const Algorithm* algorithm, int attribute, void* buffer, std::size_t size, std::size_t* written) {
  constexpr int kTiles = 6;
  constexpr int kStages = 13;
  constexpr int kImplementation = 15;
  // By cublasLtMatmulAlgoCapAttributes_t: batches, results out of place, every pointer mode and epilogue, and no
  // choices.
  std::array<int, 23> capabilities = {0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0x13, 0x3ff, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0};
  std::uint64_t flags = 1;
  need(algorithm);
  require(attribute >= 0 && attribute < std::ssize(capabilities), "there is no such attribute");
  if (attribute == kTiles || attribute == kStages) {
    if (written != nullptr) *written = 0;
    return;
  }
  give_field(attribute == kImplementation ? bytes_of(flags) : bytes_of(capabilities[attribute]), buffer, size, written);
}

void create_handle(void** handle) {
  device::current_context();
  need(handle) = device::create<cublas::Handle>()->handle();
}

void destroy_handle(void* handle) {
  device::withdraw(*device::lookup<cublas::Handle>(handle));
}

// There is no cache, since there is nothing to choose.
constinit std::size_t cache_capacity = 8192;

void get_cache_capacity(std::size_t* capacity) {
  need(capacity) = cache_capacity;
}

void set_cache_capacity(std::size_t capacity) {
  cache_capacity = capacity;
}

}  // namespace

void check_handle(const void* handle) {
  device::lookup<cublas::Handle>(handle);
}

void list_descriptors(Table& table) {
  table.add<create_handle, "cublasLtCreate">();
  table.add<destroy_handle, "cublasLtDestroy">();
  table.add<cublas::version_number, "cublasLtGetVersion">();
  table.add<cublas::cudart_version, "cublasLtGetCudartVersion">();
  table.add<cublas::get_property, "cublasLtGetProperty">();
  table.add<cublas::status_name, "cublasLtGetStatusName">();
  table.add<cublas::status_string, "cublasLtGetStatusString">();
  table.add<get_cache_capacity, "cublasLtHeuristicsCacheGetCapacity">();
  table.add<set_cache_capacity, "cublasLtHeuristicsCacheSetCapacity">();

  table.add<create_layout, "cublasLtMatrixLayoutCreate">();
  table.add<initialize_layout, "cublasLtMatrixLayoutInit_internal">();
  table.add<destroy_descriptor<MatrixLayout>, "cublasLtMatrixLayoutDestroy">();
  table.add<set_attribute<MatrixLayout>, "cublasLtMatrixLayoutSetAttribute">();
  table.add<get_attribute<MatrixLayout>, "cublasLtMatrixLayoutGetAttribute">();

  table.add<create_descriptor<MatmulDescription, int, Type>, "cublasLtMatmulDescCreate">();
  table.add<initialize<MatmulDescription, int, Type>, "cublasLtMatmulDescInit_internal">();
  table.add<destroy_descriptor<MatmulDescription>, "cublasLtMatmulDescDestroy">();
  table.add<set_attribute<MatmulDescription>, "cublasLtMatmulDescSetAttribute">();
  table.add<get_attribute<MatmulDescription>, "cublasLtMatmulDescGetAttribute">();

  table.add<create_descriptor<TransformDescription, Type>, "cublasLtMatrixTransformDescCreate">();
  table.add<initialize<TransformDescription, Type>, "cublasLtMatrixTransformDescInit_internal">();
  table.add<destroy_descriptor<TransformDescription>, "cublasLtMatrixTransformDescDestroy">();
  table.add<set_attribute<TransformDescription>, "cublasLtMatrixTransformDescSetAttribute">();
  table.add<get_attribute<TransformDescription>, "cublasLtMatrixTransformDescGetAttribute">();

  table.add<create_descriptor<Preference>, "cublasLtMatmulPreferenceCreate">();
  table.add<initialize<Preference>, "cublasLtMatmulPreferenceInit_internal">();
  table.add<destroy_descriptor<Preference>, "cublasLtMatmulPreferenceDestroy">();
  table.add<set_attribute<Preference>, "cublasLtMatmulPreferenceSetAttribute">();
  table.add<get_attribute<Preference>, "cublasLtMatmulPreferenceGetAttribute">();

  table.add<get_algorithm_ids, "cublasLtMatmulAlgoGetIds">();
  table.add<initialize_algorithm, "cublasLtMatmulAlgoInit">();
  table.add<get_capability, "cublasLtMatmulAlgoCapGetAttribute">();
  table.add<set_attribute<Algorithm>, "cublasLtMatmulAlgoConfigSetAttribute">();
  table.add<get_attribute<Algorithm>, "cublasLtMatmulAlgoConfigGetAttribute">();
}

const Library& library() {
  static constexpr Library kLibrary = {"cuBLASLt", cublas::status_for, cublas::status_name, [](Table& table) {
                                         list_descriptors(table);
                                         list_matmul(table);
                                         list_transform(table);
                                       }};
  return kLibrary;
}

}  // namespace margay::libraries::cublaslt
