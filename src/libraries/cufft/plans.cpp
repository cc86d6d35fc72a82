// Making cuFFT's plans. Each way of describing a transform is a function that returns a Problem, and each has up to
// four calls, which make a new plan, complete a given one, or only tell the size of the work area.
#include <fmt/core.h>

#include <bit>

#include "device/context.h"
#include "libraries/cufft/plan.h"
#include "libraries/job.h"
#include "libraries/version.h"

namespace margay::libraries::cufft {
namespace {

// A cufftHandle is an int, so plans are not objects of the device's.
struct Plans {
  std::map<int, Plan> by_handle;
  int last = 0;
};

std::pair<Type, Type> types_of(int transform_type) {
  switch (transform_type) {  // as cufftType
    case 0x29:
      return {Type::kComplexFloat, Type::kComplexFloat};
    case 0x2a:
      return {Type::kFloat, Type::kComplexFloat};
    case 0x2c:
      return {Type::kComplexFloat, Type::kFloat};
    case 0x69:
      return {Type::kComplexDouble, Type::kComplexDouble};
    case 0x6a:
      return {Type::kDouble, Type::kComplexDouble};
    case 0x6c:
      return {Type::kComplexDouble, Type::kDouble};
    default:
      fail(Code::kInvalidType, "type is not a cufftType");
  }
}

Problem basic(std::vector<Size> lengths, std::pair<Type, Type> types, Size batch) {
  if (batch < 1) fail(Code::kInvalidSize, fmt::format("batch = {} is not positive", batch));
  Size bytes = 0;
  bool overflows = __builtin_mul_overflow(batch, 2 * sizeof(Number), &bytes);
  for (const Size length : lengths) {
    if (length < 1) fail(Code::kInvalidSize, fmt::format("a length of {} is not positive", length));
    overflows |= __builtin_mul_overflow(bytes, length, &bytes);
  }
  if (overflows) fail(Code::kInvalidSize, "the transform has more elements than any memory could hold");
  return {.shape = {std::move(lengths), batch, types.first, types.second}};
}

Problem in_1d(int nx, int type, int batch) {
  return basic({nx}, types_of(type), batch);
}

Problem in_2d(int nx, int ny, int type) {
  return basic({nx, ny}, types_of(type), 1);
}

Problem in_3d(int nx, int ny, int nz, int type) {
  return basic({nx, ny, nz}, types_of(type), 1);
}

template <class Int>
Problem advanced(int rank, const Int* n, const Int* inembed, Int istride, Int idist, const Int* onembed, Int ostride,
                 Int odist, std::pair<Type, Type> types, Int batch) {
  require(rank >= 1 && rank <= 3, "rank is not 1, 2 or 3");
  Problem problem = basic({&need(n), n + rank}, types, batch);
  problem.many = true;
  require((inembed == nullptr) == (onembed == nullptr), "only one of inembed and onembed is null");
  if (inembed == nullptr) return problem;
  require(istride > 0 && ostride > 0 && idist > 0 && odist > 0, "a stride or a distance is not positive");
  problem.input = {{inembed, inembed + rank}, istride, idist};
  problem.output = {{onembed, onembed + rank}, ostride, odist};
  for (int axis = 1; axis < rank; ++axis) require(inembed[axis] > 0 && onembed[axis] > 0, "an extent is not positive");
  return problem;
}

template <class Int>
Problem many(int rank, const Int* n, const Int* inembed, Int istride, Int idist, const Int* onembed, Int ostride,
             Int odist, int type, Int batch) {
  return advanced(rank, n, inembed, istride, idist, onembed, ostride, odist, types_of(type), batch);
}

int add_plan(Plan plan) {
  auto& plans = device::lasting<Plans>();
  plans.by_handle.emplace(++plans.last, std::move(plan));
  return plans.last;
}

void complete(int handle, Problem problem, std::size_t* work_size) {
  Plan& plan = plan_of(handle);
  if (plan.problem) fail(Code::kInvalidPlan, "the plan has been made already", "Create another with cufftCreate");
  device::current_context();
  if (work_size != nullptr) *work_size = problem.work_bytes();
  plan.problem = std::move(problem);
}

template <auto Describe>
struct Calls;
template <class... Parameters, Problem (*Describe)(Parameters...)>
struct Calls<Describe> {
  static void plan(int* handle, Parameters... arguments) {
    Problem problem = Describe(arguments...);
    int& made = need(handle);
    device::current_context();
    made = add_plan({.problem = std::move(problem)});
  }
  static void make(int handle, Parameters... arguments, std::size_t* work_size) {
    complete(handle, Describe(arguments...), work_size);
  }
  static void estimate(Parameters... arguments, std::size_t* work_size) {
    need(work_size) = Describe(arguments...).work_bytes();
  }
  static void size(int handle, Parameters... arguments, std::size_t* work_size) {
    plan_of(handle);
    estimate(arguments..., work_size);
  }
};

template <bool Make>
void extended(int handle, int rank, const Size* n, const Size* inembed, Size istride, Size idist, Type input,
              const Size* onembed, Size ostride, Size odist, Type output, Size batch, std::size_t* work_size,
              Type execution) {
  const Type real = is_known(execution) ? real_of(execution) : execution;
  const bool narrow = real == Type::kHalf || real == Type::kBfloat16;
  const auto fits = [&](Type type) { return is_known(type) && real_of(type) == real; };
  if ((!narrow && real != Type::kFloat && real != Type::kDouble) || !fits(input) || !fits(output)) {
    fail(Code::kInvalidType, "inputtype, outputtype and executiontype do not have one floating-point precision");
  }
  if (!is_complex(input) && !is_complex(output)) fail(Code::kInvalidType, "inputtype and outputtype are both real");
  Problem problem = advanced(rank, n, inembed, istride, idist, onembed, ostride, odist, {input, output}, batch);
  if (narrow && !std::has_single_bit(static_cast<std::uint64_t>(problem.shape.points()))) {
    fail(Code::kNotSupported, "in 16 bits, every length must be a power of two");
  }
  if constexpr (Make) {
    complete(handle, std::move(problem), work_size);
  } else {
    plan_of(handle);
    need(work_size) = problem.work_bytes();
  }
}

void create(int* handle) {
  int& made = need(handle);
  made = add_plan({});
}

void destroy(int handle) {
  const bool made = plan_of(handle).problem.has_value();
  device::lasting<Plans>().by_handle.erase(handle);
  if (made) wait_as_for_a_free();
}

void get_size(int handle, std::size_t* work_size) {
  need(work_size) = made_plan_of(handle).problem->work_bytes();
}

void set_stream(int handle, const void* stream) {
  plan_of(handle).stream = stream;
}

void set_auto_allocation(int handle, int allocates) {
  plan_of(handle).allocates = allocates != 0;
}

void set_work_area(int handle, void* area) {
  plan_of(handle).work_area = area;
}

Size& property_of(int handle, int property) {
  constexpr int kPatientJit = 1;
  Plan& plan = plan_of(handle);
  if (property != kPatientJit) fail(Code::kNotSupported, "a plan for one device has no such property");
  return plan.patient;
}

void set_plan_property(int handle, int property, Size value) {
  property_of(handle, property) = value;
}

void get_plan_property(int handle, int property, Size* value) {
  need(value) = property_of(handle, property);
}

void reset_plan_property(int handle, int property) {
  set_plan_property(handle, property, 0);
}

Version version() {
  return file_version() == 11 ? Version{11, 4, 1} : Version{12, 0, 0};
}

void get_version(int* number) {
  need(number) = version().number();
}

void get_property(int property, int* value) {
  if (!version().give(property, need(value))) fail(Code::kInvalidType, "type names no property");
}

template <auto Describe, Name Plan, Name Make, Name Estimate, Name GetSize>
void add_calls(Table& table) {
  table.add<Calls<Describe>::plan, Plan>();
  table.add<Calls<Describe>::make, Make>();
  table.add<Calls<Describe>::estimate, Estimate>();
  table.add<Calls<Describe>::size, GetSize>();
}

void list(Table& table) {
  add_calls<in_1d, "cufftPlan1d", "cufftMakePlan1d", "cufftEstimate1d", "cufftGetSize1d">(table);
  add_calls<in_2d, "cufftPlan2d", "cufftMakePlan2d", "cufftEstimate2d", "cufftGetSize2d">(table);
  add_calls<in_3d, "cufftPlan3d", "cufftMakePlan3d", "cufftEstimate3d", "cufftGetSize3d">(table);
  add_calls<many<int>, "cufftPlanMany", "cufftMakePlanMany", "cufftEstimateMany", "cufftGetSizeMany">(table);
  table.add<Calls<many<Size>>::make, "cufftMakePlanMany64">();
  table.add<Calls<many<Size>>::size, "cufftGetSizeMany64">();
  table.add<extended<true>, "cufftXtMakePlanMany">();
  table.add<extended<false>, "cufftXtGetSizeMany">();
  table.add<create, "cufftCreate">();
  table.add<destroy, "cufftDestroy">();
  table.add<get_size, "cufftGetSize">();
  table.add<set_stream, "cufftSetStream">();
  table.add<set_auto_allocation, "cufftSetAutoAllocation">();
  table.add<set_work_area, "cufftSetWorkArea">();
  table.add<set_plan_property, "cufftSetPlanPropertyInt64">();
  table.add<get_plan_property, "cufftGetPlanPropertyInt64">();
  table.add<reset_plan_property, "cufftResetPlanProperty">();
  table.add<get_version, "cufftGetVersion">();
  table.add<get_property, "cufftGetProperty">();
  list_execution(table);
}

int status_for(Status status) {
  if (status == Status::kMemoryAllocation) return static_cast<int>(Code::kAllocFailed);
  return static_cast<int>(status == Status::kInvalidValue ? Code::kInvalidValue : Code::kExecFailed);
}

const char* status_name(int status) {
  switch (static_cast<Code>(status)) {
    case Code::kInvalidPlan:
      return "CUFFT_INVALID_PLAN";
    case Code::kAllocFailed:
      return "CUFFT_ALLOC_FAILED";
    case Code::kInvalidType:
      return "CUFFT_INVALID_TYPE";
    case Code::kInvalidValue:
      return "CUFFT_INVALID_VALUE";
    case Code::kExecFailed:
      return "CUFFT_EXEC_FAILED";
    case Code::kInvalidSize:
      return "CUFFT_INVALID_SIZE";
    case Code::kNoWorkspace:
      return "CUFFT_NO_WORKSPACE";
    case Code::kNotSupported:
      return "CUFFT_NOT_SUPPORTED";
  }
  return "CUFFT_INTERNAL_ERROR";
}

}  // namespace

// Margay needs none. It asks for one where an H200 was seen to, so that `check` finds a missing or a shared one.
Size Problem::work_bytes() const {
  constexpr Size kShortestInPasses = 65536;
  if (std::ranges::max(shape.lengths) < kShortestInPasses) return 0;
  const Type complex = is_complex(shape.input) ? shape.input : shape.output;
  const Size lines = shape.points() / shape.lengths.back() * shape.batch;
  return lines * shape.line_length(complex) * static_cast<Size>(size_of(complex));
}

Plan& plan_of(int handle) {
  auto& plans = device::lasting<Plans>().by_handle;
  const auto found = plans.find(handle);
  if (found == plans.end())
    fail(Code::kInvalidPlan, fmt::format("plan {} was never created, or has been destroyed", handle));
  return found->second;
}

Plan& made_plan_of(int handle) {
  Plan& plan = plan_of(handle);
  if (!plan.problem)
    fail(Code::kInvalidPlan, "the plan describes no transform yet", "Call a cufftMakePlan function first");
  return plan;
}

const Library& library() {
  static constexpr Library kLibrary = {"cuFFT", status_for, status_name, list};
  return kLibrary;
}

}  // namespace margay::libraries::cufft
