// margay-jit avx2|avx512 FOLDER KEY: compiles the LLVM IR on standard input, and writes a MachineCode image to the
// cache and to standard output. It is the only part of margay that loads LLVM, and a process of its own, so it cannot
// clash with a user's copy.
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdio>
#include <stdexcept>
#include <string>

#include "jit/backend/flatten.h"
#include "jit/backend/orphan.h"
#include "jit/cache.h"

namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
// On some processors these instructions wait for the old value of their result, unless it is cleared first.
constexpr const char* kTuning = "+fast-gather,+false-deps-mullq,+false-deps-perm";
// The translator has done the thinking; these only tidy up after it.
constexpr const char* kPasses = "always-inline,function(sroa,early-cse,instsimplify,simplifycfg,adce,sink)";

// The process is short, so nothing of LLVM's is given back.
std::string compile(const std::string& level) {
  char* message = nullptr;
  const auto require = [&](bool succeeded) {
    if (!succeeded) throw std::runtime_error(message != nullptr ? message : "LLVM failed");
  };
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();

  LLVMMemoryBufferRef text = nullptr;
  LLVMModuleRef module = nullptr;
  require(LLVMCreateMemoryBufferWithSTDIN(&text, &message) == 0);
  require(LLVMParseIRInContext(LLVMContextCreate(), text, &module, &message) == 0);

  LLVMTargetRef target = nullptr;
  require(LLVMGetTargetFromTriple(kTriple, &target, &message) == 0);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, kTriple, level == "avx512" ? "x86-64-v4" : "x86-64-v3", kTuning,
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMSetTarget(module, kTriple);
  LLVMSetModuleDataLayout(module, LLVMCreateTargetDataLayout(machine));
  require(LLVMVerifyModule(module, LLVMReturnStatusAction, &message) == 0);
  require(LLVMRunPasses(module, kPasses, machine, LLVMCreatePassBuilderOptions()) == nullptr);

  LLVMMemoryBufferRef object = nullptr;
  require(LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object) == 0);
  return margay::jit::flatten({LLVMGetBufferStart(object), LLVMGetBufferSize(object)});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("margay runs this program itself, to compile kernels");
  const margay::jit::Cache cache(argv[2]);
  margay::jit::outlive_program(cache.make_folder() ? argv[2] : "");
  const std::string image = compile(argv[1]);
  cache.keep(argv[3], image);
  return std::fwrite(image.data(), 1, image.size(), stdout) == image.size() && std::fflush(stdout) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
