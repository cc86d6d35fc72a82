// What one library call does on the device: the memory that its arguments name, and a body that does the arithmetic.
//
//   Job job(handle.stream);
//   const Operand alpha = job.scalar("alpha", type, alpha_pointer, handle.pointer_mode);
//   const Operand x = job.reads("x", type, x_pointer, vector_of({"n", n}, {"incx", incx}));
//   const Operand y = job.updates("y", type, y_pointer, vector_of({"n", n}, {"incy", incy}));
//   job.submit(2.0 * n, [=](const Operands& at) { cpu::call(type, "axpy", n, at[alpha], at[x], incx, at[y], incy); });
//
// The job is work in its stream, or a node if the stream is being captured. The checkers know only what is declared, so
// a routine declares exactly what the manual says that it touches. Memory that a kernel could not reach is reported by
// `check`, and faults the device as the library's kernel would; the body then does not run.
//
// The body runs on a worker, without the API's lock, and once for each launch of a graph. It takes what it needs by
// value, and reaches memory only through its Operands.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "libraries/layout.h"

namespace margay::libraries {

// Numbered as cublasPointerMode_t and cusparsePointerMode_t.
enum class PointerMode : int { kHost, kDevice };

// Names one of a job's arguments. The default one names none, as an optional argument that is absent.
struct Operand {
  int index = -1;

  explicit operator bool() const { return index >= 0; }
};

// Where a job's arguments are in margay's own memory, while its body runs.
class Operands {
 public:
  // The first element of an argument, or of one of its batches. Null for one that is absent or has no elements.
  void* at(Operand operand, Size batch) const;
  void* operator[](Operand operand) const { return at(operand, 0); }
  template <class T>
  T* as(Operand operand, Size batch = 0) const {
    return static_cast<T*>(at(operand, batch));
  }
  // The value of a scalar.
  Number value(Operand operand) const;

  struct Place {
    Type type = Type::kFloat;
    std::byte* first = nullptr;
    Size stride = 0;                  // in bytes
    std::vector<std::byte*> batches;  // instead, for an array of pointers
  };
  std::vector<Place> places;
};

// Whether it points to memory that only the device can reach.
bool is_device_pointer(const void* pointer);

// For a call in which the real library frees memory of its own, and so waits for the whole device.
void wait_as_for_a_free();

struct Declaration;

class Job {
 public:
  using Body = std::function<void(const Operands&)>;

  // `stream` is a cudaStream_t.
  explicit Job(const void* stream);

  // Arguments in device memory. Each `name` is the manual's, and static text.
  Operand reads(const char* name, Type type, const void* pointer, Layout layout);
  Operand writes(const char* name, Type type, void* pointer, Layout layout);
  Operand updates(const char* name, Type type, void* pointer, Layout layout);
  // Memory that the real library may write as it likes, and whose contents mean nothing afterwards.
  void workspace(const char* name, void* pointer, Dimension bytes);
  // An input that the real library overwrites on its way, which `check` takes to be unset afterwards.
  void destroys(const char* name, void* pointer, Dimension bytes);
  // If `scalar` is zero when the job runs, `operand` is not read: as C is not when beta is zero.
  void unread_if_zero(Operand operand, Operand scalar);
  // A vector of integers that lead into other memory, and count from `base`. When the job runs each must be one of
  // `count` indices, or one of `count` + 1 offsets that never fall; else the job faults as it does on an overrun.
  void holds_indices(Operand operand, Size base, Dimension count);
  void holds_offsets(Operand operand, Size base, Dimension count);

  // Inputs that are on the host or the device as the mode says. On the host they are read at once.
  Operand scalar(const char* name, Type type, const void* pointer, PointerMode mode, Size count = 1);
  // The same for outputs. On the host, `submit` waits for them, which a captured stream cannot.
  Operand result(const char* name, Type type, void* pointer, PointerMode mode, Size count = 1);

  // `flops` is for the profiler's estimate, which takes them to be done in `arithmetic`: by default, the type of the
  // first array, on tensor cores if that is narrower than float.
  void submit(double flops, Body body);
  void submit(double flops, Type arithmetic, Body body);
  // The body is plain arithmetic, in which a NaN spreads to all that depends on it and does no other harm. `check` then
  // finds which results come of unset elements by a trial run; otherwise it takes all of them to. Before `submit`.
  void allow_trial_run();
  // For a call that waits for the device even though its results stay there. Before `submit`.
  void make_host_wait();
  // The same, for a call that can be captured all the same.
  void make_host_wait_unless_capturing();

 private:
  std::shared_ptr<Declaration> declared_;
  const void* stream_;
};

}  // namespace margay::libraries
