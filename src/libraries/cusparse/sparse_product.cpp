// SpGEMM. The product waits in its descriptor between the call that computes it and the call that copies it. The real
// library keeps it in the second buffer, so that is declared as written by the one and read by the other.
#include "libraries/cusparse/operands.h"

namespace margay::libraries::cusparse {
namespace {

struct PendingProduct : device::Object {
  static constexpr std::string_view kNoun = "SpGEMM descriptor";

  Size multiplications = 0;
  std::shared_ptr<const Elements> elements;
  void* buffer = nullptr;
};

struct Factors {
  Factors(const void* of_handle, Op op_a, Op op_b, const void* of_a, const void* of_b, const void* of_c, Type compute)
      : handle(get<Handle>(of_handle)),
        a(get<SparseMatrix>(of_a)),
        b(get<SparseMatrix>(of_b)),
        c(get<SparseMatrix>(of_c)) {
    if (op_a != Op::kNone || op_b != Op::kNone) fail(Code::kNotSupported, "SpGEMM transposes neither matrix");
    if (a.format != Format::kCsr || b.format != Format::kCsr || c.format != Format::kCsr) {
      fail(Code::kNotSupported, "not all of the matrices are in the CSR format");
    }
    check_product(extent_of(op_a, a), extent_of(op_b, b), {c.rows, c.columns});
    const bool narrow = !is_integer(a.type) && size_of(real_of(a.type)) == 2;
    if (!narrow || b.type != a.type || c.type != a.type) check_uniform({a.type, b.type, c.type, compute});
  }

  const Handle& handle;
  const Sparse& a;
  const Sparse& b;
  Sparse& c;
};

// Row by row, as Gustavson does it. A sum that comes to zero keeps its place.
Elements product_of(const Elements& a, const Elements& b, Size inner) {
  const std::vector<Size> starts = row_starts(b, inner);
  Elements product;
  Elements terms;
  for (auto next = a.begin(); next != a.end();) {
    terms.clear();
    for (const Size row = next->row; next != a.end() && next->row == row; ++next) {
      for (Size i = starts[next->column]; i < starts[next->column + 1]; ++i) {
        terms.push_back({row, b[i].column, times(next->value, b[i].value)});
      }
    }
    sort_by_row(terms);
    for (const Element& term : terms) {
      if (&term == terms.data() || product.back().column != term.column) product.push_back({term.row, term.column});
      product.back().value += term.value;
    }
  }
  return product;
}

void estimate_work(const void* handle, Op op_a, Op op_b, const void* /*alpha*/, const void* a, const void* b,
                   const void* /*beta*/, const void* c, Type compute, int /*algorithm*/, const void* descriptor,
                   std::size_t* size, void* buffer) {
  const Factors factors(handle, op_a, op_b, a, b, c, compute);
  const auto pending = device::lookup<PendingProduct>(descriptor);
  if (buffer == nullptr) {
    need(size) = kBufferBytes;
    return;
  }
  Job job(factors.handle.stream);
  const SparseOperand left(job, names_of('A', Format::kCsr), factors.a, SparseOperand::kPattern);
  const SparseOperand right(job, names_of('B', Format::kCsr), factors.b, SparseOperand::kPattern);
  declare_buffer(job, "externalBuffer1", buffer);
  job.make_host_wait();
  job.submit(0, [=, inner = factors.b.rows](const Operands& at) {
    const std::vector<Size> starts = row_starts(right.read(at), inner);
    pending->multiplications = 0;
    for (const Element& element : left.read(at))
      pending->multiplications += starts[element.column + 1] - starts[element.column];
  });
}

void get_multiplications(const void* descriptor, Size* count) {
  need(count) = get<PendingProduct>(descriptor).multiplications;
}

void estimate_memory(const void* handle, Op op_a, Op op_b, const void* /*alpha*/, const void* a, const void* b,
                     const void* /*beta*/, const void* c, Type compute, int /*algorithm*/, const void* /*descriptor*/,
                     float /*chunk_fraction*/, std::size_t* own_size, void* buffer, std::size_t* next_size) {
  const Factors factors(handle, op_a, op_b, a, b, c, compute);
  need(buffer == nullptr ? own_size : next_size) = kBufferBytes;
}

void compute_product(const void* handle, Op op_a, Op op_b, const void* /*alpha*/, const void* a, const void* b,
                     const void* /*beta*/, const void* c, Type compute, int /*algorithm*/, const void* descriptor,
                     std::size_t* size, void* buffer) {
  const Factors factors(handle, op_a, op_b, a, b, c, compute);
  const auto pending = device::lookup<PendingProduct>(descriptor);
  if (buffer == nullptr) {
    need(size) = kBufferBytes;
    return;
  }
  Job job(factors.handle.stream);
  const SparseOperand left(job, names_of('A', Format::kCsr), factors.a);
  const SparseOperand right(job, names_of('B', Format::kCsr), factors.b);
  declare_buffer(job, "externalBuffer2", buffer);
  job.make_host_wait();
  const auto product = std::make_shared<Elements>();
  job.submit(2.0 * double(pending->multiplications), compute, [=, inner = factors.b.rows](const Operands& at) {
    *product = product_of(left.read(at), right.read(at), inner);
  });
  pending->elements = product;
  pending->buffer = buffer;
  get<SparseMatrix>(c).nnz = std::ssize(*product);
}

void copy_product(const void* handle, Op op_a, Op op_b, const void* alpha_pointer, const void* a, const void* b,
                  const void* beta_pointer, const void* c, Type compute, int /*algorithm*/, const void* descriptor) {
  const Factors factors(handle, op_a, op_b, a, b, c, compute);
  const PendingProduct& pending = get<PendingProduct>(descriptor);
  if (!pending.elements) fail(Code::kNotInitialized, "cusparseSpGEMM_compute has not been called with a buffer");
  require(factors.c.nnz == std::ssize(*pending.elements), "matC's nnz is not that of the product");
  require(std::ranges::all_of(*pending.elements, [&](const Element& each) { return each.row < factors.c.rows; }),
          "matC is not the matrix for which the product was computed");

  Job job(factors.handle.stream);
  const Operand alpha = job.scalar("alpha", compute, alpha_pointer, factors.handle.pointer_mode);
  const Operand beta = job.scalar("beta", compute, beta_pointer, factors.handle.pointer_mode);
  const SparseOperand result(job, names_of('C', Format::kCsr), factors.c,
                             {Access::kWrite, Access::kWrite, Access::kUpdate});
  job.unread_if_zero(result.values(), beta);
  job.reads("externalBuffer2", Type::kUint8, pending.buffer, vector_of({"bufferSize2", kBufferBytes}));
  job.submit(0, compute, [=, product = pending.elements, type = factors.c.type](const Operands& at) {
    Elements elements = *product;
    for (Size i = 0; i < std::ssize(elements); ++i) {
      elements[i].value =
          combine(at.value(alpha), elements[i].value, at.value(beta), load(type, at[result.values()], i));
    }
    result.write(at, elements);
  });
}

}  // namespace

void list_sparse_product(Table& table) {
  table.add<create_object<PendingProduct>, "cusparseSpGEMM_createDescr">();
  table.add<destroy_object<PendingProduct>, "cusparseSpGEMM_destroyDescr">();
  table.add<estimate_work, "cusparseSpGEMM_workEstimation">();
  table.add<get_multiplications, "cusparseSpGEMM_getNumProducts">();
  table.add<estimate_memory, "cusparseSpGEMM_estimateMemory">();
  table.add<compute_product, "cusparseSpGEMM_compute">();
  table.add<copy_product, "cusparseSpGEMM_copy">();
}

}  // namespace margay::libraries::cusparse
