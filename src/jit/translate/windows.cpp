#include "jit/translate/windows.h"

#include "exec/generic_address.h"

namespace margay::jit {
namespace {

using ir::Scalar;
using memory::TranslationCache;
using ptx::Space;

Window shared_window(Emitter& emitter, std::uint64_t address) {
  ir::Value start = ir::i64(address);
  if (emitter.target().names_block)
    start = emitter.ir.binary("add", emitter.get(offsetof(Context, shared_origin), Scalar::kI64), start);
  return {start, emitter.get(offsetof(Context, shared_bytes), Scalar::kI64),
          emitter.get(offsetof(Context, shared), Scalar::kPointer)};
}

Window global_window(Emitter& emitter, bool writes) {
  using Entry = TranslationCache::Entry;
  ir::Builder& ir = emitter.ir;
  const std::uint32_t slot = emitter.translation.slots++ % TranslationCache::kSlots;
  const ir::Value entries = emitter.get(offsetof(Context, translations), Scalar::kPointer);
  const auto field = [&](std::size_t offset, Scalar scalar) {
    return ir.load({scalar}, ir.at(entries, ir::i64((slot * sizeof(Entry)) + offset)), 8);
  };
  return {field(offsetof(Entry, address), Scalar::kI64),
          field(writes ? offsetof(Entry, writable_reach) : offsetof(Entry, reach), Scalar::kI64),
          field(offsetof(Entry, bytes), Scalar::kPointer), slot};
}

}  // namespace

Window window_for(Emitter& emitter, bool writes, const std::function<ir::Value()>& sample) {
  const Space space = emitter.instruction().memory.space;
  if (space == Space::kShared) return shared_window(emitter, 0);
  Window global = global_window(emitter, writes);
  if (space != Space::kGeneric) return global;
  ir::Builder& ir = emitter.ir;
  const Window shared = shared_window(emitter, exec::window_of(Space::kShared, 0));
  const ir::Value is_shared = ir.compare("icmp uge", sample(), shared.address);
  return {ir.select(is_shared, shared.address, global.address), ir.select(is_shared, shared.length, global.length),
          ir.select(is_shared, shared.bytes, global.bytes), global.slot};
}

ir::Value room_for(Emitter& emitter, const Window& window, std::uint64_t bytes) {
  return emitter.ir.intrinsic("usub.sat", {Scalar::kI64}, {window.length, ir::i64(bytes - 1)});
}

void leave_unless_inside(Emitter& emitter, const Window& window, const ir::Value& inside) {
  emitter.leave_unless(inside, window.slot ? Exit::Reason::kMiss : Exit::Reason::kUnexpected, window.slot.value_or(0));
}

}  // namespace margay::jit
