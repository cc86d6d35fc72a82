#include "program/function.h"

#include <array>

#include "base/diagnostics.h"
#include "base/mutex.h"
#include "program/kernel.h"
#include "program/lowering/draft.h"
#include "program/program.h"
#include "ptx/parser.h"

namespace margay::program {
namespace {

// Gives every function an address, which fits in 32 bits as on a GPU. Reading takes no lock, because every child
// launch and virtual call does it.
class FunctionTable {
 public:
  static FunctionTable& instance() {
    static auto* const table = new FunctionTable;  // never destroyed: kernels may run during exit
    return *table;
  }

  Address add(const Function& function) {
    const Lock lock(mutex_);
    if (count_ == kChunk * kChunk) throw Error("more than 16 million functions are loaded");
    std::atomic<Chunk*>& chunk = chunks_[count_ / kChunk];
    if (chunk == nullptr) chunk = new Chunk{};
    (*chunk)[count_ % kChunk] = &function;
    return Address(kBase + (count_++ * kSpacing));
  }

  std::atomic<const Function*>* entry(Address address) {
    const std::uint64_t index = (address.value() - kBase) / kSpacing;
    if (address.value() % kSpacing != 0 || index >= kChunk * kChunk) return nullptr;
    Chunk* const chunk = chunks_[index / kChunk];
    return chunk != nullptr ? &(*chunk)[index % kChunk] : nullptr;
  }

 private:
  static constexpr std::uint64_t kBase = 0x6000'0000;
  static constexpr std::uint64_t kSpacing = 16;
  static constexpr std::uint64_t kChunk = 4096;
  using Chunk = std::array<std::atomic<const Function*>, kChunk>;

  Mutex mutex_;
  std::uint64_t count_ MARGAY_GUARDED_BY(mutex_) = 0;
  std::array<std::atomic<Chunk*>, kChunk> chunks_{};
};

}  // namespace

Function::Function(const Unit& unit, const ptx::Function& syntax)
    : unit_(unit), syntax_(syntax), address_(FunctionTable::instance().add(*this)) {}

Function::~Function() {
  *FunctionTable::instance().entry(address_) = nullptr;
}

const Function* Function::at(Address address) {
  const std::atomic<const Function*>* entry = FunctionTable::instance().entry(address);
  return entry != nullptr ? entry->load() : nullptr;
}

const ptx::Body& Function::body() const {
  return body_.get([&] { return std::make_unique<ptx::Body>(ptx::parse_body(unit_.module(), syntax_)); });
}

std::unique_ptr<Code> Function::lower() const {
  auto code = std::make_unique<Code>();
  lowering::Draft draft{.function = *this, .code = *code};
  lowering::translate_statements(draft);
  lowering::separate_arrays(draft);
  lowering::order_blocks(draft);
  lowering::contract_products(draft);
  const bool is_checked = unit_.program().space().exact();
  if (is_checked) {
    lowering::find_provenance(draft);
    lowering::watch_reals(draft);
    lowering::watch_indices(draft);
  }
  lowering::find_liveness(draft);
  lowering::find_polling_loops(draft);
  lowering::allocate_registers(draft);
  lowering::emit_code(draft);
  if (is_checked) lowering::find_unset_registers(draft);
  return code;
}

Kernel* Function::kernel() const {
  if (!syntax_.is_kernel || !is_defined()) return nullptr;
  return &kernel_.get([&] { return std::make_unique<Kernel>(*this); });
}

}  // namespace margay::program
