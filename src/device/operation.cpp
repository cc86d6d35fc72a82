#include "device/operation.h"

#include "device/library.h"

namespace margay::device {

std::shared_ptr<sched::Grid> make_work(KernelLaunch launch) {
  auto grid = std::make_shared<sched::Grid>(launch.function->device().gpu, launch.function->kernel,
                                            card::shape_in_blocks(launch.function->kernel.needs, launch.shape),
                                            launch.arguments);
  grid->origin->host_stack = launch.host_stack;
  grid->attachments.attach(std::move(launch.module));
  return grid;
}

sched::WorkPtr make_work(sched::Gpu& gpu, Copy copy) {
  if (copy.empty()) return std::make_shared<sched::Marker>(gpu);
  sched::Action action = copy.source ? copy_action(copy.call, std::move(copy.destination), std::move(*copy.source),
                                                   copy.extent, std::move(copy.staging))
                                     : fill_action(copy.call, std::move(copy.destination), copy.fill, copy.extent);
  auto operation = std::make_shared<sched::Operation>(gpu, std::move(action), copy.host_stack);
  operation->returns_once_staged = copy.returns_once_staged;
  return operation;
}

sched::WorkPtr make_work(sched::Gpu& gpu, LibraryCall call) {
  return std::make_shared<sched::Operation>(gpu, std::move(call.action), call.host_stack);
}

sched::WorkPtr make_work(sched::Gpu& gpu, HostCall call) {
  return make_callback(gpu, [call](Status state) {
    if (state == Status::kSuccess) call.function(call.data);
  });
}

sched::WorkPtr make_callback(sched::Gpu& gpu, std::function<void(Status)> callback) {
  return std::make_shared<sched::Task>(sched::WorkKind::kHostFunction, gpu,
                                       [callback = std::move(callback)](sched::Task& task) {
                                         if (is_finishing()) return;
                                         task.gpu().printf_buffer.flush();
                                         this_thread().in_callback = true;
                                         callback(task.gpu().sticky_error);
                                         this_thread().in_callback = false;
                                       });
}

std::shared_ptr<sched::NodeRecord> record_node(const Operation& operation) {
  if (config().tools.empty()) return nullptr;
  auto record = std::make_shared<sched::NodeRecord>(sched::NodeRecord{Call::current().name(), stack_for_tools()});
  const auto* const copy = std::get_if<Copy>(&operation);
  if (copy == nullptr || !copy->source) return record;
  for (const sched::Region* region : {&*copy->source, &copy->destination}) {
    if (region->allocation) continue;
    for (sched::Tool* tool : config().tools) {
      tool->on_node_host_memory(*record, region->address, region->span(copy->extent), region == &copy->destination);
    }
  }
  return record;
}

hostcode::Stack stack_for_tools() {
  return config().tools.empty() ? hostcode::Stack() : hostcode::Stack::capture();
}

}  // namespace margay::device
