// PTX as it is written. The tree knows the grammar and no opcode, so an unknown instruction is a named error when it
// is reached, not a failure of its module. An unknown directive becomes such an instruction, at the start of its
// function. All names point into the module's text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/dim3.h"
#include "ptx/types.h"

namespace margay::ptx {

struct Operand {
  enum class Kind : std::uint8_t {
    kName,     // a register, special register, variable, function or label, plus `bits` bytes
    kInteger,  // `bits`
    kFloat32,  // 0f3F800000, in `bits`
    kFloat64,  // 0d3FF0000000000000 or 1.0, in `bits`
    kSink,     // _
    kVector,   // {a, b}
    kPair,     // a|b
    kAddress,  // [a+4], or [texture, {x, y}]
    kList,     // (a, b)
  };

  Kind kind = Kind::kName;
  bool inverted = false;     // !p
  bool negated = false;      // -a
  bool is_unsigned = false;  // an integer whose type in a constant expression is .u64
  // Of a[i], the size of an element. A constant index is in `bits`, and a register is the one of `elements`.
  std::uint32_t stride = 0;
  std::string_view name;      // "%tid"
  std::string_view selector;  // what follows its dot: "x", or "b0" in a video instruction
  std::uint64_t bits = 0;
  std::vector<Operand> elements;
};

// A .loc directive.
struct Location {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::string_view function_label;  // of an inlined function's name in .debug_str
  std::uint64_t function_offset = 0;
  std::optional<std::uint32_t> inlined_at;  // an index into Body::locations
};

struct Instruction {
  std::string_view opcode;                  // "ld"
  std::vector<std::string_view> modifiers;  // {"global", "L1::evict_last", "u32"}
  std::vector<Operand> operands;
  std::optional<Operand> guard;
  std::optional<std::uint32_t> location;  // an index into Body::locations
  std::string_view text;
};

enum class Linkage : std::uint8_t { kInternal, kVisible, kWeak, kExtern };

// One element of an initialiser.
struct InitialValue {
  Operand value;
  std::uint64_t index = 0;
  bool generic = false;         // generic(name)
  std::uint64_t byte_mask = 0;  // 0xFF00(name) selects one byte of an address
};

struct Variable {
  std::string_view name;
  Linkage linkage = Linkage::kInternal;
  Space space = Space::kReg;
  Type type = Type::kB8;
  std::uint32_t vector_width = 1;
  std::uint32_t alignment = 0;
  std::uint64_t elements = 1;   // 0 for name[]
  std::uint32_t registers = 0;  // N for %r<N>
  bool managed = false;
  std::vector<InitialValue> initializer;
  std::string_view unsupported;  // a part of its declaration that margay does not know, such as ".texref"

  std::uint64_t size() const { return elements * vector_width * size_of(type); }
};

struct Label {
  std::string_view name;
};
struct BranchTargets {
  std::string_view name;
  std::vector<std::string> labels;
};
struct OpenScope {};
struct CloseScope {};
using Statement = std::variant<Instruction, Variable, Label, BranchTargets, OpenScope, CloseScope>;

struct Body {
  std::vector<Statement> statements;
  std::vector<Location> locations;
  std::vector<std::string_view> prototypes;  // the labels of .callprototype and .calltargets
};

struct Function {
  std::string_view name;
  Linkage linkage = Linkage::kInternal;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<Dim3> max_threads;       // .maxntid
  std::optional<Dim3> required_block;    // .reqntid
  std::optional<Dim3> required_cluster;  // .reqnctapercluster
  bool explicit_cluster = false;
  bool blocks_are_clusters = false;
  std::uint32_t max_cluster_blocks = 0;  // .maxclusterrank
  std::uint32_t min_blocks = 0;          // .minnctapersm
  std::uint32_t max_registers = 0;       // .maxnreg
  std::string_view unsupported;          // a directive that margay does not know
  // Without its braces, and parsed on first use: most functions of a large module never run. Absent in a declaration.
  std::optional<std::string_view> body;
};

struct Module {
  std::string text;
  unsigned version = 0;    // 90 for .version 9.0
  unsigned target = 0;     // 90 for .target sm_90
  char target_suffix = 0;  // 'a' for sm_90a, 'f' for sm_100f
  bool debug = false;      // built with -G
  std::map<std::uint32_t, std::string> files;
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::map<std::string_view, std::string_view> aliases;
  std::multimap<std::string_view, std::string_view> sections;  // ".debug_info" and the text between its braces
};

}  // namespace margay::ptx
