// Runs LLVM's optimiser, and traces which pass loses each debug location.

#include "merged.h"
#include "codegen.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
namespace bm = blockmark;

namespace {

// A lost location becomes line 0 with FirstTag plus the pass's number as its column, so the tag
// follows the instruction through inlining, bitcode and instruction selection. 0 turns this off.
unsigned FirstTag = 0;
std::mutex NamesLock;
std::vector<std::string> Names;

unsigned tagOf(StringRef Pass) {
  std::lock_guard Guard(NamesLock);
  size_t Number = find(Names, Pass) - Names.begin();
  if (Number == Names.size())
    Names.push_back(Pass.str());
  return FirstTag + Number;
}

template <typename Inst> void tag(Inst &I, DISubprogram *SP, unsigned Tag) {
  const DILocation *At = I.getDebugLoc();
  if (SP && (!At || (At->getLine() == 0 && At->getColumn() < FirstTag)))
    I.setDebugLoc(DILocation::get(SP->getContext(), 0, Tag, At ? At->getScope() : SP,
                                  At ? At->getInlinedAt() : nullptr));
}

void tagAll(const Function &F, unsigned Tag) {
  for (Instruction &I : instructions(const_cast<Function &>(F)))
    if (!isa<AllocaInst>(I))
      tag(I, F.getSubprogram(), Tag);
}

SmallVector<const Function *> functionsOf(const Any &IR) {
  SmallVector<const Function *> Functions;
  if (auto *F = any_cast<const Function *>(&IR))
    Functions.push_back(*F);
  else if (auto *L = any_cast<const Loop *>(&IR))
    Functions.push_back((*L)->getHeader()->getParent());
  else if (auto *C = any_cast<const LazyCallGraph::SCC *>(&IR))
    for (const LazyCallGraph::Node &N : **C)
      Functions.push_back(&N.getFunction());
  else if (auto *M = any_cast<const Module *>(&IR))
    append_range(Functions, make_pointer_range(**M));
  return Functions;
}

struct TagIr : FunctionPass {
  static inline char ID;
  unsigned Tag;
  TagIr(unsigned Tag) : FunctionPass(ID), Tag(Tag) {}
  void getAnalysisUsage(AnalysisUsage &AU) const override { AU.setPreservesAll(); }
  bool runOnFunction(Function &F) override {
    tagAll(F, Tag);
    return false;
  }
};

struct TagMachineIr : MachineFunctionPass {
  static inline char ID;
  unsigned Tag;
  TagMachineIr(unsigned Tag) : MachineFunctionPass(ID), Tag(Tag) {}
  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(AU);
  }
  bool runOnMachineFunction(MachineFunction &MF) override {
    for (MachineBasicBlock &MBB : MF)
      for (MachineInstr &MI : MBB.instrs())
        if (!MI.isMetaInstruction())
          tag(MI, MF.getFunction().getSubprogram(), Tag);
    return false;
  }
};

struct Definition {
  bm::Text Name;
  const void *Unit;
  bm::Text UnitName, Producer;
  bool ForProfiling, OptNone;
};

bm::Text text(StringRef S) { return {S.data(), S.size()}; }

void setOption(StringRef Name, bool Value) {
  static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup(Name))->setValue(Value);
}

} // namespace

void bm::empty(Function &F) {
  F.dropAllReferences();
  new UnreachableInst(F.getContext(), BasicBlock::Create(F.getContext(), "", &F));
}

void bm::addTracers(std::vector<Pass *> &Passes) {
  if (!FirstTag)
    return;
  bool Selected = false;
  // The last two are the printer and the pass that frees the machine function.
  for (size_t I = 0; I + 2 < Passes.size(); ++I) {
    Pass *P = Passes[I];
    const PassInfo *Info = Pass::lookupPassInfo(P->getPassID());
    StringRef Name = Info ? Info->getPassArgument() : P->getPassName();
    Selected |= P->getPassName().contains("Instruction Selection") || Name == "irtranslator";
    if (P->getAsImmutablePass() || (Info && Info->isAnalysis()))
      continue;
    Pass *Tracer = Selected ? static_cast<Pass *>(new TagMachineIr(tagOf(Name))) : new TagIr(tagOf(Name));
    Passes.insert(Passes.begin() + ++I, Tracer);
  }
}

extern "C" {

void blockmark_set_location_options(bool Pick, bool FlowSensitive, uint32_t Tag) {
  setOption("pick-merged-source-locations", Pick);
  setOption("enable-fs-discriminator", FlowSensitive);
  std::lock_guard Guard(NamesLock);
  FirstTag = Tag;
  Names = {""};
}

void blockmark_traced_passes(void *Context, void (*Add)(void *, bm::Text)) {
  std::lock_guard Guard(NamesLock);
  for (const std::string &Name : Names)
    Add(Context, text(Name));
}

// Passes may be null. If LLVM refuses them, OnError is told why.
void blockmark_optimise(TargetMachine *TM, Module *M, const char *Passes, void *Context,
                        void (*OnError)(void *, bm::Text)) {
  if (FirstTag)
    for (const Function &F : *M)
      tagAll(F, FirstTag);
  if (!Passes)
    return;

  PassInstrumentationCallbacks Callbacks;
  Callbacks.registerShouldRunOptionalPassCallback([](StringRef, Any IR) {
    bool IsLocal = any_cast<const Function *>(&IR) || any_cast<const Loop *>(&IR);
    return !IsLocal || !functionsOf(IR)[0]->hasOptNone();
  });
  // A pass that deletes its loop leaves nothing to find the function by.
  SmallVector<const Function *> AroundLoop;
  auto Blame = [&](StringRef Class, ArrayRef<const Function *> Functions) {
    StringRef Name = Callbacks.getPassNameForClassName(Class);
    unsigned Tag = tagOf(Name.empty() ? Class : Name);
    for (const Function *F : Functions)
      tagAll(*F, Tag);
  };
  if (FirstTag) {
    Callbacks.registerBeforeNonSkippedPassCallback([&](StringRef, Any IR) {
      AroundLoop = any_cast<const Loop *>(&IR) ? functionsOf(IR) : SmallVector<const Function *>();
    });
    Callbacks.registerAfterPassInvalidatedCallback([&](StringRef Class, const PreservedAnalyses &) {
      Blame(Class, std::exchange(AroundLoop, {}));
    });
    Callbacks.registerAfterPassCallback([&](StringRef Class, Any IR, const PreservedAnalyses &PA) {
      AroundLoop.clear();
      if (!PA.areAllPreserved())
        Blame(Class, functionsOf(IR));
    });
  }

  // As in clang, this is what makes a default pipeline add discriminators.
  std::optional<PGOOptions> Profiling;
  if (any_of(M->debug_compile_units(), [](auto *CU) { return CU->getDebugInfoForProfiling(); }))
    Profiling = PGOOptions("", "", "", "", PGOOptions::NoAction, PGOOptions::NoCSAction,
                           PGOOptions::ColdFuncOpt::Default, /*DebugInfoForProfiling=*/true);
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  PassBuilder Builder(TM, PipelineTuningOptions(), Profiling, &Callbacks);
  Builder.registerModuleAnalyses(Modules);
  Builder.registerCGSCCAnalyses(Components);
  Builder.registerFunctionAnalyses(Functions);
  Builder.registerLoopAnalyses(Loops);
  Builder.crossRegisterProxies(Loops, Functions, Components, Modules);
  ModulePassManager Pipeline;
  if (Error Refusal = Builder.parsePassPipeline(Pipeline, Passes))
    return OnError(Context, text(toString(std::move(Refusal))));
  Pipeline.run(*M, Modules);
}

// Empties each function that Keep does not want.
void blockmark_keep_functions(Module *M, void *Context, bool (*Keep)(void *, const Definition *)) {
  for (Function &F : *M) {
    if (F.isDeclaration())
      continue;
    Definition D{text(F.getName()), nullptr, {}, {}, false, F.hasOptNone()};
    DICompileUnit *CU = F.getSubprogram() ? F.getSubprogram()->getUnit() : nullptr;
    // Optimisation remarks alone make clang track locations that it will not emit.
    if (CU && CU->getEmissionKind() != DICompileUnit::NoDebug)
      D = {D.Name, CU, text(CU->getFilename()), text(CU->getProducer()),
           CU->getDebugInfoForProfiling(), D.OptNone};
    if (!Keep(Context, &D))
      bm::empty(F);
  }
}
}
