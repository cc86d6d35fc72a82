// cuRAND's host API. A generator's settings and offset are the host's, and change at once; its sequence is the
// device's, and moves on in the stream. A changed setting starts a new sequence at the offset that has been reached.
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "device/allocations.h"
#include "device/capture.h"
#include "libraries/curand/poisson.h"
#include "libraries/curand/sequence.h"
#include "libraries/job.h"
#include "libraries/library.h"
#include "libraries/version.h"

namespace margay::libraries::curand {
namespace {

// Numbered as curandStatus_t.
enum class Code : int {
  kNotInitialized = 101,
  kAllocationFailed = 102,
  kTypeError = 103,
  kOutOfRange = 104,
  kLengthNotMultiple = 105,
  kLaunchFailure = 201,
};

constexpr unsigned kMostDimensions = 20000;
constexpr double kMostLambda = 400000;

struct Generator : device::Object {
  static constexpr std::string_view kNoun = "cuRAND generator";

  explicit Generator(const Settings& initial) : settings(initial) {}

  void start() {
    const bool computed = !settings.quasi() && !settings.mersenne() && settings.ordering != Ordering::kSeeded;
    std::shared_ptr<Sequence> next = computed ? computed_sequence(settings) : installed_sequence(settings);
    // On a GPU, MTGP32 makes whole rounds of results, and gives out the rest of one even after the seed has changed.
    const std::uint64_t round = 256 * (settings.ordering == Ordering::kLegacy ? 64 : 192);
    if (settings.kind == Kind::kMtgp32 && !settings.on_host && settings.offset % round != 0) {
      next = spliced(sequence, round - (settings.offset % round), next);
    }
    sequence = next;
    position = settings.offset;
    seeded = true;
    if (settings.on_host) return;
    Job job(stream);
    job.make_host_wait_unless_capturing();
    job.submit(0, [](const Operands&) {});
  }

  template <class Value>
  void change(Value& setting, Value value) {
    if (std::exchange(setting, value) != value) seeded = false;
  }

  Settings settings;
  const void* stream = nullptr;
  std::shared_ptr<Sequence> sequence;
  std::uint64_t position = 0;
  bool seeded = false;  // the sequence is that of the settings
};

Generator& generator_of(const void* handle) {
  return *device::lookup<Generator>(handle);
}

template <bool OnHost>
void create_generator(void** handle, Kind kind) {
  if (kind == Kind::kPseudoDefault) kind = Kind::kXorwow;
  if (kind == Kind::kQuasiDefault) kind = Kind::kSobol32;
  const bool quasi = kind >= Kind::kSobol32 && kind <= Kind::kScrambledSobol64;
  const Settings settings = {kind, OnHost, quasi ? Ordering::kQuasi : Ordering::kDefault};
  if (!quasi && !settings.mersenne() && kind != Kind::kXorwow && kind != Kind::kMrg32k3a && kind != Kind::kPhilox) {
    fail(Code::kTypeError, "rng_type names no generator");
  }
  void*& made = need(handle);
  made = device::create<Generator>(settings)->handle();
}

void destroy_generator(void* handle) {
  const Generator& generator = generator_of(handle);
  const bool has_memory = generator.sequence && !generator.settings.on_host;
  device::withdraw(generator);
  if (has_memory) wait_as_for_a_free();
}

void set_stream(void* handle, const void* stream) {
  generator_of(handle).stream = stream;
}

void set_seed(void* handle, std::uint64_t seed) {
  Generator& generator = generator_of(handle);
  if (generator.settings.quasi()) fail(Code::kTypeError, "a quasirandom generator has no seed");
  generator.change(generator.settings.seed, seed);
}

void set_offset(void* handle, std::uint64_t offset) {
  Generator& generator = generator_of(handle);
  if (generator.settings.mersenne()) fail(Code::kTypeError, "a Mersenne Twister takes no offset");
  generator.settings.offset = offset;
  generator.seeded = false;
}

void set_ordering(void* handle, Ordering ordering) {
  Generator& generator = generator_of(handle);
  Settings& settings = generator.settings;
  bool valid = ordering == Ordering::kBest || ordering == Ordering::kDefault || ordering == Ordering::kLegacy;
  if (ordering == Ordering::kSeeded) valid = settings.kind == Kind::kXorwow;
  if (ordering == Ordering::kDynamic) valid = !settings.on_host && settings.kind != Kind::kMt19937;
  if (settings.quasi()) valid = ordering == Ordering::kQuasi;
  if (!valid) fail(Code::kOutOfRange, "this generator has no such ordering");
  generator.change(settings.ordering, ordering);
}

void set_dimensions(void* handle, unsigned dimensions) {
  Generator& generator = generator_of(handle);
  if (!generator.settings.quasi()) fail(Code::kTypeError, "only a quasirandom generator has dimensions");
  if (dimensions == 0 || dimensions > kMostDimensions) fail(Code::kOutOfRange, "num_dimensions is not from 1 to 20000");
  generator.change(generator.settings.dimensions, dimensions);
}

void generate_seeds(void* handle) {
  Generator& generator = generator_of(handle);
  if (!generator.settings.on_host) device::forbid_if_capturing(*device::stream_of(generator.stream));
  generator.start();
}

void check_lambda(double lambda) {
  if (lambda > 0 && lambda <= kMostLambda) return;
  fail(Code::kOutOfRange, fmt::format("lambda = {} is not above 0 and at most {}", lambda, kMostLambda));
}

void generate(void* handle, void* output, Request request) {
  const auto held = device::lookup<Generator>(handle);  // other threads may call in while this one waits
  Generator& generator = *held;
  Settings& settings = generator.settings;
  const bool wide = settings.kind == Kind::kSobol64 || settings.kind == Kind::kScrambledSobol64;
  if (request.distribution == Distribution::kBits && wide != (request.type == Type::kUint64)) {
    fail(Code::kTypeError, fmt::format("this generator gives {} bits at a time", wide ? 64 : 32));
  }
  if (request.distribution == Distribution::kPoisson) check_lambda(request.mean);
  const bool in_pairs = request.normal() && (settings.kind == Kind::kXorwow || settings.kind == Kind::kMrg32k3a);
  const unsigned together = in_pairs ? 2 : settings.dimensions;
  if (request.count % together != 0) {
    fail(Code::kLengthNotMultiple,
         fmt::format("n = {} is not a multiple of {}, so nothing is generated", request.count, together));
  }
  if (request.count == 0) return;

  if (!generator.seeded) generator.start();
  request.position = generator.position;
  if (settings.on_host) {
    generator.sequence->generate(request, output);
  } else {
    Job job(generator.stream);
    const Dimension count = {request.normal() || request.distribution == Distribution::kPoisson ? "n" : "num",
                             static_cast<Size>(std::min<std::uint64_t>(request.count, INT64_MAX))};
    const Operand results = job.writes("outputPtr", request.type, output, vector_of(count));
    job.submit(0, [=, sequence = generator.sequence](const Operands& at) { sequence->generate(request, at[results]); });
  }
  const std::uint64_t steps = request.count / together;
  // The real library counts Philox's results in fours here, so a new seed goes on from an earlier offset.
  settings.offset += settings.kind == Kind::kPhilox ? ((generator.position % 4) + steps) / 4 : steps;
  generator.position += steps;
}

template <Distribution Of, Type Element>
void generate_plain(void* handle, void* output, std::size_t count) {
  generate(handle, output, {Of, Element, count});
}

template <Distribution Of, class Real>
void generate_normal(void* handle, void* output, std::size_t count, Real mean, Real deviation) {
  generate(handle, output, {Of, sizeof(Real) == sizeof(float) ? Type::kFloat : Type::kDouble, count, mean, deviation});
}

void generate_poisson(void* handle, void* output, std::size_t count, double lambda) {
  generate(handle, output, {Distribution::kPoisson, Type::kUint32, count, lambda});
}

// What curand_discrete reads in a kernel. The members that it does not read are for the real library's own use.
struct DeviceDistribution {
  static constexpr int kByTable = 5;  // as curandMethod_t
  static constexpr int kByNormal = 7;

  Address unused_self, table, unused_table;
  double deviation, mean;
  int method;
  struct Table {
    Address columns, unused_columns;
    std::uint32_t least, count, unused_flag;
  } table_itself;
  struct Columns {
    Address thresholds, unused_thresholds, aliases, unused_aliases;
  } columns_themselves;
};

void create_poisson(double lambda, void** made) {
  check_lambda(lambda);
  need(made);
  const Poisson poisson(lambda);
  const auto count = static_cast<std::uint32_t>(poisson.aliases.size());
  const std::size_t aliases_at = sizeof(DeviceDistribution) + (count * sizeof(double));
  std::vector<std::byte> image(aliases_at + (count * sizeof(std::uint32_t)));
  const Address address = device::allocate(memory::Kind::kDevice, image.size());
  const DeviceDistribution head = {
      .table = address + offsetof(DeviceDistribution, table_itself),
      .deviation = std::sqrt(lambda),
      .mean = lambda,
      .method = count != 0 ? DeviceDistribution::kByTable : DeviceDistribution::kByNormal,
      .table_itself = {.columns = address + offsetof(DeviceDistribution, columns_themselves),
                       .least = poisson.least,
                       .count = count},
      .columns_themselves = {.thresholds = address + sizeof(DeviceDistribution), .aliases = address + aliases_at}};
  std::memcpy(image.data(), &head, sizeof head);
  std::ranges::copy(std::as_bytes(std::span(poisson.thresholds)), image.data() + sizeof head);
  std::ranges::copy(std::as_bytes(std::span(poisson.aliases)), image.data() + aliases_at);

  Job job(nullptr);
  const auto size = static_cast<Size>(image.size());
  const Operand to =
      job.writes("discrete_distribution", Type::kUint8, address.as_pointer(), vector_of({nullptr, size}));
  job.make_host_wait();
  job.submit(0, [=](const Operands& at) { std::ranges::copy(image, at.as<std::byte>(to)); });
  *made = address.as_pointer();
}

void destroy_distribution(void* distribution) {
  need(static_cast<char*>(distribution));
  device::free_device(Address::of(distribution));
}

template <Name Called>
void get_table(void** table, int set) {
  const int status = reinterpret_cast<int (*)(void**, int)>(installed_function(Called.text))(&need(table), set);
  if (status != 0) fail_with(status, "there is no such set of this width");
}

template <Name Called>
void get_constants(void** table) {
  get_table<Called>(table, 0);
}

constexpr Version kVersion = {10, 4, 0};

void get_version(int* version) {
  need(version) = kVersion.number();
}

void get_property(int property, int* value) {
  if (!kVersion.give(property, need(value))) fail(Code::kOutOfRange, "type names no property");
}

void list(Table& table) {
  using enum Distribution;
  table.add<create_generator<false>, "curandCreateGenerator">();
  table.add<create_generator<true>, "curandCreateGeneratorHost">();
  table.add<destroy_generator, "curandDestroyGenerator">();
  table.add<set_stream, "curandSetStream">();
  table.add<set_seed, "curandSetPseudoRandomGeneratorSeed">();
  table.add<set_offset, "curandSetGeneratorOffset">();
  table.add<set_ordering, "curandSetGeneratorOrdering">();
  table.add<set_dimensions, "curandSetQuasiRandomGeneratorDimensions">();
  table.add<generate_seeds, "curandGenerateSeeds">();
  table.add<generate_plain<kBits, Type::kUint32>, "curandGenerate">();
  table.add<generate_plain<kBits, Type::kUint64>, "curandGenerateLongLong">();
  table.add<generate_plain<kUniform, Type::kFloat>, "curandGenerateUniform">();
  table.add<generate_plain<kUniform, Type::kDouble>, "curandGenerateUniformDouble">();
  table.add<generate_normal<kNormal, float>, "curandGenerateNormal">();
  table.add<generate_normal<kNormal, double>, "curandGenerateNormalDouble">();
  table.add<generate_normal<kLogNormal, float>, "curandGenerateLogNormal">();
  table.add<generate_normal<kLogNormal, double>, "curandGenerateLogNormalDouble">();
  table.add<generate_poisson, "curandGeneratePoisson">();
  table.add<create_poisson, "curandCreatePoissonDistribution">();
  table.add<destroy_distribution, "curandDestroyDistribution">();
  table.add<get_table<"curandGetDirectionVectors32">, "curandGetDirectionVectors32">();
  table.add<get_table<"curandGetDirectionVectors64">, "curandGetDirectionVectors64">();
  table.add<get_constants<"curandGetScrambleConstants32">, "curandGetScrambleConstants32">();
  table.add<get_constants<"curandGetScrambleConstants64">, "curandGetScrambleConstants64">();
  table.add<get_version, "curandGetVersion">();
  table.add<get_property, "curandGetProperty">();
}

int status_for(Status status) {
  if (status == Status::kMemoryAllocation) return static_cast<int>(Code::kAllocationFailed);
  const bool misuse = status == Status::kInvalidValue || status == Status::kInvalidResourceHandle;
  return static_cast<int>(misuse ? Code::kNotInitialized : Code::kLaunchFailure);
}

const char* status_name(int status) {
  switch (static_cast<Code>(status)) {
    case Code::kNotInitialized:
      return "CURAND_STATUS_NOT_INITIALIZED";
    case Code::kAllocationFailed:
      return "CURAND_STATUS_ALLOCATION_FAILED";
    case Code::kTypeError:
      return "CURAND_STATUS_TYPE_ERROR";
    case Code::kOutOfRange:
      return "CURAND_STATUS_OUT_OF_RANGE";
    case Code::kLengthNotMultiple:
      return "CURAND_STATUS_LENGTH_NOT_MULTIPLE";
    case Code::kLaunchFailure:
      return "CURAND_STATUS_LAUNCH_FAILURE";
  }
  return "CURAND_STATUS_INTERNAL_ERROR";
}

}  // namespace

const Library& library() {
  static constexpr Library kLibrary = {"cuRAND", status_for, status_name, list};
  return kLibrary;
}

}  // namespace margay::libraries::curand
