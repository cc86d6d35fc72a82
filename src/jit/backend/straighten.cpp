#include "jit/backend/straighten.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <regex>
#include <string_view>
#include <vector>

namespace margay::jit {
namespace {

// Beside a longer function, a call to the interpreter's copy costs little, and far less to compile.
constexpr unsigned kMostSteps = 200;

struct Unsuitable {};

struct Opcode {
  LLVMOpcode code;
  std::string_view name;
  bool reads_subnormals = false;
};

constexpr auto kBinary = std::to_array<Opcode>({{LLVMAdd, "add"},
                                                {LLVMSub, "sub"},
                                                {LLVMMul, "mul"},
                                                {LLVMShl, "shl"},
                                                {LLVMLShr, "lshr"},
                                                {LLVMAShr, "ashr"},
                                                {LLVMAnd, "and"},
                                                {LLVMOr, "or"},
                                                {LLVMXor, "xor"},
                                                {LLVMFAdd, "fadd", true},
                                                {LLVMFSub, "fsub", true},
                                                {LLVMFMul, "fmul", true},
                                                {LLVMFDiv, "fdiv", true}});
constexpr auto kCasts = std::to_array<Opcode>({{LLVMTrunc, "trunc"},
                                               {LLVMZExt, "zext"},
                                               {LLVMSExt, "sext"},
                                               {LLVMBitCast, "bitcast"},
                                               {LLVMUIToFP, "uitofp"},
                                               {LLVMSIToFP, "sitofp"},
                                               {LLVMFPToUI, "fptoui", true},
                                               {LLVMFPToSI, "fptosi", true},
                                               {LLVMFPTrunc, "fptrunc", true},
                                               {LLVMFPExt, "fpext", true}});
constexpr auto kOthers = std::to_array<Opcode>({{LLVMSelect, "select"}, {LLVMFNeg, "fneg"}, {LLVMFreeze, "freeze"}});

// In the order of LLVMIntPredicate and LLVMRealPredicate.
constexpr std::array kIntegerRelations = {"eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"};
constexpr std::array kRealRelations = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                       "uno",   "ueq", "ugt", "uge", "ult", "ule", "une", "true"};

constexpr std::array kBitIntrinsics = {"fabs",     "copysign", "smin",     "smax",     "umin",
                                       "umax",     "ctpop",    "bswap",    "fshl",     "fshr",
                                       "sadd.sat", "ssub.sat", "uadd.sat", "usub.sat", "bitreverse"};
constexpr std::array kRealIntrinsics = {"fma", "sqrt", "floor", "ceil", "trunc", "nearbyint", "rint"};
// Their second argument is a literal, even for vectors.
constexpr std::array kFlaggedIntrinsics = {"abs", "ctlz", "cttz", "is.fpclass"};

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::find(names, name) != names.end();
}

const Opcode* find_opcode(LLVMValueRef instruction, const auto& opcodes) {
  const auto found = std::ranges::find(opcodes, LLVMGetInstructionOpcode(instruction), &Opcode::code);
  return found != opcodes.end() ? &*found : nullptr;
}

std::string type_of(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  if (kind == LLVMHalfTypeKind) return "{half}";
  if (kind == LLVMFloatTypeKind) return "{float}";
  if (kind == LLVMDoubleTypeKind) return "{double}";
  if (kind != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) > 64) throw Unsuitable{};
  return fmt::format("{{i{}}}", LLVMGetIntTypeWidth(type));
}

// The elements of the array of type `array` with which a constant begins, if each is one 64-bit word.
std::vector<std::uint64_t> words_of(LLVMValueRef global, LLVMTypeRef array) {
  if (LLVMIsAGlobalVariable(global) == nullptr || LLVMIsGlobalConstant(global) == 0) throw Unsuitable{};
  LLVMValueRef value = LLVMGetInitializer(global);
  while (value != nullptr && LLVMTypeOf(value) != array) value = LLVMGetAggregateElement(value, 0);
  if (value == nullptr || LLVMGetTypeKind(array) != LLVMArrayTypeKind) throw Unsuitable{};
  std::vector<std::uint64_t> words;
  for (unsigned i = 0; i < LLVMGetArrayLength2(array); ++i) {
    LLVMValueRef word = LLVMGetAggregateElement(value, i);
    if (LLVMIsAConstantStruct(word) != nullptr && LLVMGetNumOperands(word) == 1) word = LLVMGetOperand(word, 0);
    if (LLVMIsAConstantInt(word) == nullptr || type_of(word) != "{i64}") throw Unsuitable{};
    words.push_back(LLVMConstIntGetZExtValue(word));
  }
  return words;
}

class Straightener {
 public:
  explicit Straightener(LLVMValueRef function) : function_(function) {}

  Straightened run() {
    for (unsigned i = 0; i < LLVMCountParams(function_); ++i) {
      names_[LLVMGetParam(function_, i)] = fmt::format("%a{}", i);
      formula_.parameter_types.push_back(type_of(LLVMGetParam(function_, i)));
    }
    std::vector<LLVMBasicBlockRef> blocks(LLVMCountBasicBlocks(function_));
    LLVMGetBasicBlocks(function_, blocks.data());
    reached_[blocks[0]] = "[i1 true]";
    while (!blocks.empty()) {
      const auto next = std::ranges::find_if(blocks, [&](LLVMBasicBlockRef block) { return !follows(block, blocks); });
      if (next == blocks.end()) throw Unsuitable{};
      write_block(*next);
      blocks.erase(next);
    }
    if (result_ == nullptr) throw Unsuitable{};
    define(type_of(result_), fmt::format("bitcast {} to {}", typed(result_), type_of(result_)));
    return formula_;
  }

 private:
  static bool follows(LLVMBasicBlockRef block, const std::vector<LLVMBasicBlockRef>& others) {
    return std::ranges::any_of(others, [&](LLVMBasicBlockRef other) {
      LLVMValueRef end = LLVMGetBasicBlockTerminator(other);
      for (unsigned i = 0; i < LLVMGetNumSuccessors(end); ++i) {
        if (LLVMGetSuccessor(end, i) == block) return true;
      }
      return false;
    });
  }

  std::string name_of(LLVMValueRef value) const {
    if (names_.contains(value)) return names_.at(value);
    if (LLVMIsUndef(value) != 0) return "zeroinitializer";
    if (LLVMIsAConstantInt(value) == nullptr && LLVMIsAConstantFP(value) == nullptr) throw Unsuitable{};
    return fmt::format("[{}]", LLVMPrintValueToString(value));
  }
  std::string typed(LLVMValueRef value) const { return type_of(value) + " " + name_of(value); }

  std::string define(std::string type, std::string operation) {
    static const std::regex kName("%([as])([0-9]+)");
    if (formula_.steps.size() == kMostSteps) throw Unsuitable{};
    std::uint32_t parameters = 0;
    for (std::sregex_iterator name(operation.begin(), operation.end(), kName), end; name != end; ++name) {
      const int number = std::stoi(name->str(2));
      parameters |= name->str(1) == "a" ? 1U << number : formula_.steps.at(number).parameters;
    }
    formula_.steps.push_back({parameters, std::move(type), std::move(operation)});
    return fmt::format("%s{}", formula_.steps.size() - 1);
  }

  void write_block(LLVMBasicBlockRef block) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    for (LLVMValueRef each = LLVMGetFirstInstruction(block); each != end; each = LLVMGetNextInstruction(each)) {
      if (LLVMIsAGetElementPtrInst(each) != nullptr) continue;
      names_[each] = LLVMIsAPHINode(each) != nullptr ? choose(each, block) : define(type_of(each), operation_of(each));
    }
    if (LLVMIsAReturnInst(end) != nullptr && result_ == nullptr) {
      result_ = LLVMGetOperand(end, 0);
    } else if (LLVMIsABranchInst(end) == nullptr) {
      throw Unsuitable{};
    } else if (LLVMIsConditional(end) == 0) {
      add_edge(block, LLVMGetSuccessor(end, 0), reached_.at(block));
    } else {
      const std::string holds = name_of(LLVMGetCondition(end));
      const std::array conditions = {holds, define("{i1}", fmt::format("xor {{i1}} {}, [i1 true]", holds))};
      for (unsigned i = 0; i < conditions.size(); ++i) {
        // Not an `and`, since the condition may be poison in lanes that are not here.
        add_edge(block, LLVMGetSuccessor(end, i),
                 define("{i1}", fmt::format("select {{i1}} {}, {{i1}} {}, {{i1}} [i1 false]", reached_.at(block),
                                            conditions[i])));
      }
    }
  }

  void add_edge(LLVMBasicBlockRef from, LLVMBasicBlockRef to, const std::string& taken) {
    if (!edges_.try_emplace({from, to}, taken).second) throw Unsuitable{};
    std::string& reached = reached_[to];
    reached = reached.empty() ? taken : define("{i1}", fmt::format("or {{i1}} {}, {}", reached, taken));
  }

  std::string choose(LLVMValueRef phi, LLVMBasicBlockRef block) {
    std::string chosen = name_of(LLVMGetIncomingValue(phi, 0));
    for (unsigned i = 1; i < LLVMCountIncoming(phi); ++i) {
      chosen = define(type_of(phi),
                      fmt::format("select {{i1}} {}, {}, {} {}", edges_.at({LLVMGetIncomingBlock(phi, i), block}),
                                  typed(LLVMGetIncomingValue(phi, i)), type_of(phi), chosen));
    }
    return chosen;
  }

  std::string operation_of(LLVMValueRef instruction) {
    const auto operand = [&](unsigned i) { return LLVMGetOperand(instruction, i); };
    const auto pair = [&] { return typed(operand(0)) + ", " + name_of(operand(1)); };
    if (const Opcode* binary = find_opcode(instruction, kBinary)) {
      formula_.reads_subnormals |= binary->reads_subnormals;
      return fmt::format("{} {}", binary->name, pair());
    }
    if (const Opcode* cast = find_opcode(instruction, kCasts)) {
      // x86 needs a library for this one.
      if (type_of(operand(0)) == "{double}" && type_of(instruction) == "{half}") throw Unsuitable{};
      formula_.reads_subnormals |= cast->reads_subnormals;
      return fmt::format("{} {} to {}", cast->name, typed(operand(0)), type_of(instruction));
    }
    if (const Opcode* other = find_opcode(instruction, kOthers))
      return fmt::format("{} {}", other->name, list(instruction, LLVMGetNumOperands(instruction)));
    if (LLVMIsAICmpInst(instruction) != nullptr)
      return fmt::format("icmp {} {}", kIntegerRelations.at(LLVMGetICmpPredicate(instruction) - LLVMIntEQ), pair());
    if (LLVMIsAFCmpInst(instruction) != nullptr) {
      const LLVMRealPredicate relation = LLVMGetFCmpPredicate(instruction);
      formula_.reads_subnormals |= (relation != LLVMRealORD && relation != LLVMRealUNO);
      if (type_of(operand(0)) != "{half}") return fmt::format("fcmp {} {}", kRealRelations.at(relation), pair());
      // x86 would compare them one at a time.
      const std::string left = define("{float}", fmt::format("fpext {} to {{float}}", typed(operand(0))));
      const std::string right = define("{float}", fmt::format("fpext {} to {{float}}", typed(operand(1))));
      return fmt::format("fcmp {} {{float}} {}, {}", kRealRelations.at(relation), left, right);
    }
    if (LLVMIsALoadInst(instruction) != nullptr) return look_up(instruction);
    if (LLVMIsAIntrinsicInst(instruction) == nullptr) throw Unsuitable{};
    return intrinsic(instruction);
  }

  // Of table[index], in the one table that a formula may have.
  std::string look_up(LLVMValueRef load) {
    LLVMValueRef place = LLVMGetOperand(load, 0);
    if (type_of(load) != "{i64}" || LLVMIsAGetElementPtrInst(place) == nullptr || LLVMGetNumOperands(place) != 3 ||
        LLVMIsNull(LLVMGetOperand(place, 1)) == 0)
      throw Unsuitable{};
    const std::vector<std::uint64_t> table = words_of(LLVMGetOperand(place, 0), LLVMGetGEPSourceElementType(place));
    if (!std::has_single_bit(table.size()) || (!formula_.table.empty() && formula_.table != table)) throw Unsuitable{};
    formula_.table = table;
    LLVMValueRef index = LLVMGetOperand(place, 2);
    if (type_of(index) != "{i64}") throw Unsuitable{};
    return fmt::format("call {{i64}} @table.#i64({})", typed(index));
  }

  // llvm.NAME.TYPE
  std::string intrinsic(LLVMValueRef call) {
    std::size_t length = 0;
    const std::string_view whole = LLVMGetValueName2(LLVMGetCalledValue(call), &length);
    const std::size_t first = whole.find('.') + 1;
    const std::size_t last = whole.rfind('.');
    const std::string_view name = whole.substr(first, last - first);
    std::string arguments;
    if (is_among(name, kFlaggedIntrinsics)) {
      arguments = list(call, 1) + ", " + LLVMPrintValueToString(LLVMGetOperand(call, 1));
    } else if (is_among(name, kBitIntrinsics) || is_among(name, kRealIntrinsics)) {
      arguments = list(call, LLVMGetNumArgOperands(call));
    } else {
      throw Unsuitable{};
    }
    formula_.reads_subnormals |= is_among(name, kRealIntrinsics) || name == "is.fpclass";
    return fmt::format("call {} @llvm.{}.#{}({})", type_of(call), name, whole.substr(last + 1), arguments);
  }

  std::string list(LLVMValueRef instruction, unsigned count) const {
    std::string text;
    for (unsigned i = 0; i < count; ++i) text += (i > 0 ? ", " : "") + typed(LLVMGetOperand(instruction, i));
    return text;
  }

  LLVMValueRef function_;
  std::map<LLVMValueRef, std::string> names_;
  // In which lanes.
  std::map<LLVMBasicBlockRef, std::string> reached_;
  std::map<std::pair<LLVMBasicBlockRef, LLVMBasicBlockRef>, std::string> edges_;
  LLVMValueRef result_ = nullptr;
  Straightened formula_;
};

}  // namespace

std::optional<Straightened> straighten(LLVMValueRef function) try {
  return Straightener(function).run();
} catch (const Unsuitable&) {
  return std::nullopt;
}

}  // namespace margay::jit
