#include "libraries/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/diagnostics.h"
#include "device/capture.h"
#include "libraries/declaration.h"

namespace margay::libraries {
namespace {

using sched::Use;

// Under `check` the call fails with a finding. Otherwise it goes on as the real library's would.
void object_to_device_pointer(const char* name, Address address, bool writes) {
  Failure failure = {Status::kInvalidValue,
                     fmt::format("{} points to device memory, where the call takes a host pointer", name),
                     "pass the address of a host variable, or set the pointer mode to DEVICE"};
  if (device::space().exact()) {
    throw device::CallFailure{{.failure = std::move(failure),
                               .kind = sched::FailureKind::kPointerMode,
                               .address = address,
                               .writes = writes}};
  }
  if (!writes) remark(fmt::format("in {}, {}: {}", device::Call::current().name(), failure.reason, failure.remedy));
}

sched::Arithmetic arithmetic_of(Type type) {
  if (type == Type::kTf32) return sched::Arithmetic::kTf32;
  switch (size_of(real_of(type))) {
    case 1:
      return sched::Arithmetic::kByte;
    case 2:
      return sched::Arithmetic::kHalf;
    case 4:
      return sched::Arithmetic::kSingle;
    default:
      return sched::Arithmetic::kDouble;
  }
}

Operand add_argument(Declaration& declared, Argument argument) {
  declared.arguments.push_back(std::move(argument));
  return {static_cast<int>(declared.arguments.size()) - 1};
}

Operand add_scalar(Declaration& declared, const char* name, Type type, const void* pointer, PointerMode mode,
                   Size count, Use use) {
  if (pointer == nullptr) device::fail(Status::kInvalidValue, fmt::format("{} is null", name));
  Argument argument = {name, type, use, Address::of(pointer), vector_of({nullptr, count}), true};
  if (mode == PointerMode::kDevice) return add_argument(declared, std::move(argument));

  const bool misplaced = is_device_pointer(pointer);
  if (misplaced) object_to_device_pointer(name, argument.address, use == Use::kWrite);
  if (use == Use::kWrite) declared.host_waits = true;
  // cuBLAS fetches a result with a copy, which takes any pointer.
  if (misplaced && use == Use::kWrite) return add_argument(declared, std::move(argument));
  argument.on_host = std::make_shared<std::byte[]>(argument.scalar_bytes());
  if (use == Use::kWrite) {
    argument.host_result = const_cast<void*>(pointer);
  } else {
    std::memcpy(argument.on_host.get(), pointer, argument.scalar_bytes());
  }
  return add_argument(declared, std::move(argument));
}

}  // namespace

bool is_device_pointer(const void* pointer) {
  const Address address = Address::of(pointer);
  if (!memory::AddressSpace::in_window(address)) return false;
  const memory::AllocationPtr allocation = device::space().find(address);
  return !allocation || !is_host_visible(allocation->kind);
}

void wait_as_for_a_free() {
  if (!device::is_finishing()) device::current_context_despite_fault().wait();
}

void* Operands::at(Operand operand, Size batch) const {
  if (!operand) return nullptr;
  const Place& place = places[operand.index];
  if (!place.batches.empty()) return place.batches[batch];
  return place.first != nullptr ? place.first + (batch * place.stride) : nullptr;
}

Number Operands::value(Operand operand) const {
  return load(places[operand.index].type, at(operand, 0));
}

Job::Job(const void* stream) : declared_(std::make_shared<Declaration>()), stream_(stream) {}

Operand Job::reads(const char* name, Type type, const void* pointer, Layout layout) {
  return add_argument(*declared_, {name, type, Use::kRead, Address::of(pointer), std::move(layout)});
}

Operand Job::writes(const char* name, Type type, void* pointer, Layout layout) {
  return add_argument(*declared_, {name, type, Use::kWrite, Address::of(pointer), std::move(layout)});
}

Operand Job::updates(const char* name, Type type, void* pointer, Layout layout) {
  return add_argument(*declared_, {name, type, Use::kUpdate, Address::of(pointer), std::move(layout)});
}

void Job::workspace(const char* name, void* pointer, Dimension bytes) {
  writes(name, Type::kUint8, pointer, vector_of(bytes));
}

void Job::destroys(const char* name, void* pointer, Dimension bytes) {
  workspace(name, pointer, bytes);
  declared_->arguments.back().destroyed = true;
}

void Job::unread_if_zero(Operand operand, Operand scalar) {
  if (operand) declared_->arguments[operand.index].unread_if_zero = scalar;
}

void Job::holds_indices(Operand operand, Size base, Dimension count) {
  declared_->arguments[operand.index].indices = {base, count, false};
}

void Job::holds_offsets(Operand operand, Size base, Dimension count) {
  declared_->arguments[operand.index].indices = {base, count, true};
}

Operand Job::scalar(const char* name, Type type, const void* pointer, PointerMode mode, Size count) {
  return add_scalar(*declared_, name, type, pointer, mode, count, Use::kRead);
}

Operand Job::result(const char* name, Type type, void* pointer, PointerMode mode, Size count) {
  return add_scalar(*declared_, name, type, pointer, mode, count, Use::kWrite);
}

void Job::allow_trial_run() {
  declared_->allows_trial_run = true;
}

void Job::make_host_wait() {
  declared_->host_waits = true;
}

void Job::make_host_wait_unless_capturing() {
  if (!device::stream_of(stream_)->capture) make_host_wait();
}

void Job::submit(double flops, Body body) {
  const auto array = std::ranges::find(declared_->arguments, false, &Argument::by_pointer_mode);
  submit(flops, array != declared_->arguments.end() ? array->type : Type::kFloat, std::move(body));
}

void Job::submit(double flops, Type arithmetic, Body body) {
  declared_->body = std::move(body);
  const device::StreamPtr stream = device::stream_of(stream_);
  sched::Gpu& gpu = stream->gpu();
  device::LibraryCall call = {
      {.call = device::Call::current().name(),
       .floating_point_operations = flops,
       .arithmetic = arithmetic_of(arithmetic),
       .prepare = [declared = declared_, &gpu](sched::Action& action) { prepare(declared, gpu, action); }},
      device::stack_for_tools()};
  if (declared_->host_waits) device::forbid_if_capturing(*stream);
  if (stream->capture) {
    device::capture_node(*stream, std::move(call));
    return;
  }
  const sched::WorkPtr work = device::make_work(gpu, std::move(call));
  stream->submit(work);
  if (!declared_->host_waits) {
    stream->pace();
    return;
  }
  device::Device& device = stream->context.device;
  device::wait_for(work);
  device.notice_fault();
  device.check_fault();
  for (const Argument& argument : declared_->arguments) {
    if (argument.host_result != nullptr)
      std::memcpy(argument.host_result, argument.on_host.get(), argument.scalar_bytes());
  }
}

}  // namespace margay::libraries
