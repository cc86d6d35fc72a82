// Running a plan. As in the real library the plan alone gives the types, whichever cufftExec function is called.
#include <array>
#include <cmath>

#include "device/allocations.h"
#include "libraries/cufft/plan.h"
#include "libraries/job.h"

namespace margay::libraries::cufft {
namespace {

constexpr int kForward = -1;
constexpr int kInverse = 1;

// One of a call's two arrays. A Layout has room for fewer axes than a plan can have, so it may be declared in pieces.
class Signal {
 public:
  Signal(Job& job, const Problem& problem, bool is_input, void* data, bool in_place)
      : type_(is_input ? problem.shape.input : problem.shape.output) {
    find_axes(problem, is_input, in_place);
    // A layout's first axis is contiguous.
    std::vector<Extent> declared = axes_;
    if (axes_.front().stride.value != 1) declared.insert(declared.begin(), Extent{});
    declared.resize(3);
    const bool is_vector = axes_.size() == 1;
    const Layout layout = is_vector ? vector_of(axes_[0].count, axes_[0].stride)
                                    : matrix_of(declared[0].count, declared[1].count, declared[1].stride)
                                          .strided(declared[2].count, declared[2].stride);
    lines_in_piece_ =
        declared[0].count.value * declared[1].count.value * declared[2].count.value / axes_[0].count.value;
    const Size lines = problem.shape.points() / problem.shape.lengths.back() * problem.shape.batch;
    for (Size line = 0; line < lines; line += lines_in_piece_) {
      void* piece = static_cast<std::byte*>(data) + offset_of(line);
      pieces_.push_back(is_input ? job.reads("idata", type_, piece, layout)
                                 : job.writes("odata", type_, piece, layout));
    }
  }

  Lines lines(const Operands& at) const {
    const auto start = [this, &at](Size line) {
      return at.as<std::byte>(pieces_[line / lines_in_piece_]) + offset_of(line % lines_in_piece_);
    };
    return {start, axes_.front().stride.value};
  }

 private:
  struct Extent {
    Dimension count;
    Dimension stride;
  };

  void find_axes(const Problem& problem, bool is_input, bool in_place) {
    using Names = std::array<const char*, 3>;
    const Shape& shape = problem.shape;
    const Storage& storage = is_input ? problem.input : problem.output;
    const bool basic = storage.embed.empty();
    const Names names = problem.many ? Names{"n[0]", "n[1]", "n[2]"} : Names{"nx", "ny", "nz"};
    const Names halves = problem.many ? Names{"n[0]/2+1", "n[1]/2+1", "n[2]/2+1"} : Names{"nx/2+1", "ny/2+1", "nz/2+1"};
    const std::size_t last = shape.lengths.size() - 1;
    const bool halved = shape.real() && is_complex(type_);

    std::vector<Size> extents = basic ? shape.lengths : storage.embed;
    if (basic) extents[last] = shape.line_length(type_);
    // In place, a real line is padded to the size of its transform.
    const bool padded = basic && in_place && !is_complex(type_);
    if (padded) extents[last] = 2 * ((extents[last] / 2) + 1);

    const char* stride_name = is_input ? "istride" : "ostride";
    const char* distance_name = is_input ? "idist" : "odist";
    Size stride = storage.stride;
    axes_.push_back(
        {{(halved ? halves : names)[last], shape.line_length(type_)}, {stride != 1 ? stride_name : nullptr, stride}});
    for (std::size_t axis = last; axis-- > 0;) {
      stride = times(stride, extents[axis + 1]);
      if (shape.lengths[axis] > 1) axes_.push_back({{names[axis], shape.lengths[axis]}, {nullptr, stride}});
    }
    if (shape.batch > 1) {
      const Dimension distance =
          basic ? Dimension{nullptr, stride * extents[0]} : Dimension{distance_name, storage.distance};
      axes_.push_back({{"batch", shape.batch}, distance});
    }
    if (padded && axes_.size() > 1) axes_[1].stride.name = "lines padded to 2*(n/2+1)";
  }

  // An absurd extent must be an overrun, and not wrap round to a harmless one.
  static Size times(Size left, Size right) {
    return static_cast<Size>(std::min<std::uint64_t>(device::size_product(left, right), INT64_MAX));
  }

  // In bytes.
  Size offset_of(Size line) const {
    std::uint64_t offset = 0;
    for (std::size_t axis = 1; axis < axes_.size(); ++axis) {
      offset += static_cast<std::uint64_t>(line % axes_[axis].count.value) * axes_[axis].stride.value;
      line /= axes_[axis].count.value;
    }
    return static_cast<Size>(offset * size_of(type_));
  }

  Type type_;
  std::vector<Extent> axes_;  // from the inside out
  Size lines_in_piece_ = 1;
  std::vector<Operand> pieces_;
};

void execute(int handle, void* input, void* output, int direction) {
  const Plan& plan = made_plan_of(handle);
  const Problem& problem = *plan.problem;
  const Shape& shape = problem.shape;
  require(direction == kForward || direction == kInverse, "direction is neither CUFFT_FORWARD nor CUFFT_INVERSE");
  const std::size_t alignment = 2 * size_of(real_of(shape.input));
  require(Address::of(input).value() % alignment == 0 && Address::of(output).value() % alignment == 0,
          "idata and odata must be aligned as complex numbers are, even when they are real");
  if (problem.work_bytes() != 0 && !plan.allocates && plan.work_area == nullptr) {
    fail(Code::kNoWorkspace, "the plan allocates no work area, and has been given none", "Call cufftSetWorkArea");
  }

  Job job(plan.stream);
  const bool in_place = input == output;
  const Signal from(job, problem, true, input, in_place);
  const Signal to(job, problem, false, output, in_place);
  if (plan.work_area != nullptr) job.workspace("workArea", plan.work_area, {"workSize", problem.work_bytes()});
  // The manual lets any transform to real numbers overwrite its input, and an H200 does so if there are several axes.
  const Size lines = shape.points() / shape.lengths.back();
  if (!is_complex(shape.output) && !in_place && lines > 1 && problem.input.embed.empty()) {
    const Size elements = lines * shape.batch * shape.line_length(shape.input);
    job.destroys("idata", input, {nullptr, elements * static_cast<Size>(size_of(shape.input))});
  }

  const bool inverse = shape.real() ? is_complex(shape.input) : direction == kInverse;
  const bool overlapping = in_place && problem.input != problem.output;
  const auto points = static_cast<double>(shape.points());
  const double flops = (shape.real() ? 2.5 : 5) * points * std::log2(points) * static_cast<double>(shape.batch);
  const Type arithmetic = real_of(shape.input) == Type::kDouble ? Type::kDouble : Type::kFloat;
  job.allow_trial_run();
  job.submit(flops, arithmetic,
             [=](const Operands& at) { transform(shape, inverse, from.lines(at), to.lines(at), overlapping); });
}

template <int Direction>
void execute_real(int handle, void* input, void* output) {
  execute(handle, input, output, Direction);
}

}  // namespace

void list_execution(Table& table) {
  table.add<execute, "cufftExecC2C", "cufftExecZ2Z", "cufftXtExec">();
  table.add<execute_real<kForward>, "cufftExecR2C", "cufftExecD2Z">();
  table.add<execute_real<kInverse>, "cufftExecC2R", "cufftExecZ2D">();
}

}  // namespace margay::libraries::cufft
