// extract_formulas OUTPUT OBJECT...: a step of the build. It writes jit::all_formulas() from the LLVM IR that Clang has
// embedded in isa's objects.
#include <fmt/format.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Comdat.h>
#include <llvm-c/Object.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <stdexcept>

#include "jit/backend/straighten.h"

namespace {

constexpr std::string_view kOneLane = "_ZN6margay3isa7lifting7OneLaneI";
constexpr std::string_view kRun = "3runE";

using margay::jit::Straightened;
using Formulas = std::map<std::string, std::optional<Straightened>>;

std::string_view name_of(LLVMValueRef value) {
  std::size_t length = 0;
  return LLVMGetValueName2(value, &length);
}

bool is_one_lane(LLVMValueRef function) {
  return name_of(function).starts_with(kOneLane) && name_of(function).find(kRun) != std::string_view::npos;
}

// The process is short, so nothing of LLVM's is given back.
LLVMModuleRef embedded_module(const char* path) {
  char* message = nullptr;
  LLVMMemoryBufferRef file = nullptr;
  if (LLVMCreateMemoryBufferWithContentsOfFile(path, &file, &message) != 0) throw std::runtime_error(message);
  LLVMBinaryRef object = LLVMCreateBinary(file, nullptr, &message);
  if (object == nullptr) throw std::runtime_error(message);
  for (LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(object);
       LLVMObjectFileIsSectionIteratorAtEnd(object, section) == 0; LLVMMoveToNextSection(section)) {
    const char* const name = LLVMGetSectionName(section);
    if (name == nullptr || std::string_view(name) != ".llvmbc") continue;
    LLVMMemoryBufferRef bitcode =
        LLVMCreateMemoryBufferWithMemoryRange(LLVMGetSectionContents(section), LLVMGetSectionSize(section), path, 0);
    LLVMModuleRef module = nullptr;
    if (LLVMParseBitcodeInContext2(LLVMContextCreate(), bitcode, &module) == 0) return module;
  }
  throw std::runtime_error(fmt::format("{} holds no LLVM IR", path));
}

unsigned attribute_kind(std::string_view name) {
  return LLVMGetEnumAttributeKindForName(name.data(), name.size());
}

// Leaves only the functions of one lane, with all that they call inlined.
void simplify(LLVMModuleRef module) {
  const auto whole = static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex);
  for (LLVMValueRef each = LLVMGetFirstFunction(module); each != nullptr; each = LLVMGetNextFunction(each)) {
    if (LLVMIsDeclaration(each) != 0) continue;
    LLVMSetComdat(each, nullptr);
    LLVMSetLinkage(each, is_one_lane(each) ? LLVMExternalLinkage : LLVMInternalLinkage);
    for (const char* name : {"optnone", "noinline"}) LLVMRemoveEnumAttributeAtIndex(each, whole, attribute_kind(name));
    // The second keeps the vectorisers out, which would pair the halves of a word.
    for (const char* name : {"alwaysinline", "noimplicitfloat"})
      LLVMAddAttributeAtIndex(each, whole,
                              LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind(name), 0));
  }
  if (LLVMValueRef constructors = LLVMGetNamedGlobal(module, "llvm.global_ctors")) LLVMDeleteGlobal(constructors);
  if (LLVMRunPasses(module, "globaldce,default<O3>", nullptr, LLVMCreatePassBuilderOptions()) != nullptr)
    throw std::runtime_error("LLVM cannot optimise the module");
}

void add_formulas(const char* path, Formulas& formulas) {
  LLVMModuleRef module = embedded_module(path);
  simplify(module);
  for (LLVMValueRef each = LLVMGetFirstFunction(module); each != nullptr; each = LLVMGetNextFunction(each)) {
    if (!is_one_lane(each)) continue;
    // _ZN, the class, the member and its parameters. The class alone is N, the class and E.
    const std::string_view symbol = name_of(each);
    const std::string name = fmt::format("{}E", symbol.substr(2, symbol.rfind(kRun) - 2));
    const std::optional<Straightened> formula = margay::jit::straighten(each);
    // Private functions of two files may have one name.
    if (formulas.try_emplace(name, formula).first->second != formula) formulas[name].reset();
  }
}

// Adds a constant array to `definitions`, unless it would be empty, and gives what a span of it is initialised with.
std::string define_array(std::string_view type, const std::string& elements, std::string& definitions) {
  if (elements.empty()) return "{}";
  const std::string name = fmt::format("k{}", definitions.size());
  definitions += fmt::format("static constexpr {} {}[] = {{{}}};\n", type, name, elements);
  return name;
}

std::string body_of_all_formulas(const Formulas& formulas) {
  std::string definitions;
  std::string rows;
  for (const auto& [name, formula] : formulas) {
    if (!formula) continue;
    std::string types;
    for (const std::string& type : formula->parameter_types) types += fmt::format(R"("{}", )", type);
    std::string steps;
    for (const Straightened::Step& step : formula->steps)
      steps += fmt::format("{{{}, \"{}\", \"{}\"}},\n", step.parameters, step.type, step.operation);
    const std::string words = fmt::format("{:#x}", fmt::join(formula->table, ", "));
    rows += fmt::format("{{\"{}\", {}, ", name, formula->reads_subnormals);
    rows += define_array("std::string_view", types, definitions) + ", ";
    rows += define_array("FormulaStep", steps, definitions) + ", ";
    rows += define_array("std::uint64_t", words, definitions) + "},\n";
  }
  const std::string all = define_array("Formula", rows, definitions);
  return fmt::format("{}return {};", definitions, all);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: extract_formulas OUTPUT OBJECT...");
  Formulas formulas;
  for (int i = 2; i < argc; ++i) add_formulas(argv[i], formulas);
  std::ofstream output(argv[1]);
  output << "#include \"jit/formulas.h\"\nstd::span<const margay::jit::Formula> margay::jit::all_formulas() {\n"
         << body_of_all_formulas(formulas) << "\n}\n";
  if (!output.flush()) throw std::runtime_error(fmt::format("{} cannot be written", argv[1]));
  std::quick_exit(0);  // before a sanitizer can count LLVM's memory as leaked
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
