// Runs LLVM's code generator and reports the machine IR that reaches the assembly printer.

#include "codegen.h"
#include "merged.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/MachineBlockHashInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineStableHash.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
namespace bm = blockmark;

namespace {

bm::Text text(StringRef S) { return {S.data(), S.size()}; }

// Empties each function that another thread compiles. Its linkage and attributes stay, and with
// them the code of its callers.
struct ClaimPass : FunctionPass {
  static inline char ID;
  const bm::Sink &Sink;
  size_t Position = 0;
  DenseSet<const Function *> &Emptied;

  ClaimPass(const bm::Sink &Sink, DenseSet<const Function *> &Emptied)
      : FunctionPass(ID), Sink(Sink), Emptied(Emptied) {}

  bool runOnFunction(Function &F) override {
    if (Sink.Claim(Sink.Context, Position++))
      return false;
    bm::empty(F);
    Emptied.insert(&F);
    return true;
  }
};

struct ReportPass : MachineFunctionPass {
  static inline char ID;
  const bm::Sink &Sink;
  const DenseSet<const Function *> &Emptied;

  ReportPass(const bm::Sink &Sink, const DenseSet<const Function *> &Emptied)
      : MachineFunctionPass(ID), Sink(Sink), Emptied(Emptied) {}

  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(AU);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (Emptied.contains(&MF.getFunction()))
      return false;
    MachineBlockHashInfo Hashes;
    if (Sink.WantsLlvmHash)
      Hashes.runOnMachineFunction(MF);
    Sink.OnFunction(Sink.Context, text(MF.getName()), MF.getFunction().hasLocalLinkage());
    for (const MachineBasicBlock &MBB : MF) {
      report(MBB, Sink.WantsLlvmHash ? Hashes.getMBBHash(MBB) : 0);
      for (const MachineInstr &MI : MBB)
        if (!MI.isMetaInstruction())
          report(MI, MF.getSubtarget());
    }
    return false;
  }

  void report(const MachineBasicBlock &MBB, uint64_t Hash) {
    SmallVector<uint32_t> Succs, Preds;
    for (const MachineBasicBlock *Succ : MBB.successors())
      Succs.push_back(Succ->getNumber());
    for (const MachineBasicBlock *Pred : MBB.predecessors())
      Preds.push_back(Pred->getNumber());
    uint32_t Number = MBB.getNumber(), Id = MBB.getBBID() ? MBB.getBBID()->BaseID : Number;
    bm::Block Block{Id,           Number,       MBB.size(),   MBB.isEHPad(), Hash,
                    Succs.data(), Preds.data(), Succs.size(), Preds.size()};
    Sink.OnBlock(Sink.Context, &Block);
  }

  void report(const MachineInstr &MI, const TargetSubtargetInfo &STI) {
    SmallVector<bm::Operand, 16> Operands;
    for (const MachineOperand &MO : MI.operands())
      Operands.push_back(operand(MO, STI));
    bm::Instruction Instruction{MI.getOpcode(),
                                text(STI.getInstrInfo()->getName(MI.getOpcode())),
                                MI.isTerminator(),
                                MI.isCall(),
                                MI.isReturn(),
                                MI.isBranch(),
                                MI.isBarrier(),
                                MI.isIndirectBranch(),
                                MI.getDesc().isTrap(),
                                Operands.data(),
                                Operands.size(),
                                MI.getDebugLoc().get()};
    Sink.OnInstruction(Sink.Context, &Instruction);
  }

  bm::Operand operand(const MachineOperand &MO, const TargetSubtargetInfo &STI) {
    using Kind = bm::OperandKind;
    uint64_t Hash = Sink.Operands == bm::OperandHash::Stable   ? stableHashValue(MO)
                    : Sink.Operands == bm::OperandHash::Llvm22 ? size_t(hash_value(MO))
                                                               : 0;
    if (MO.isReg() && MO.getReg().isPhysical())
      return {Hash, Kind::Register, text(STI.getRegisterInfo()->getName(MO.getReg())), 0};
    if (MO.isImm())
      return {Hash, Kind::Immediate, {}, MO.getImm()};
    if (MO.isSymbol())
      return {Hash, Kind::Function, text(MO.getSymbolName()), 0};
    if (MO.isGlobal() && !MO.getGlobal()->hasPrivateLinkage())
      return {Hash, MO.getGlobal()->getValueType()->isFunctionTy() ? Kind::Function : Kind::Variable,
              text(MO.getGlobal()->getName()), MO.getOffset()};
    return {Hash, Kind::Other, {}, 0};
  }
};

// Collects a pipeline, so that passes can be put into it before it is scheduled.
struct Pipeline : legacy::PassManagerBase {
  std::vector<Pass *> Passes;
  void add(Pass *P) override { Passes.push_back(P); }
};

// Where functions are shared out: after the last pass that looks at the IR of all of them.
size_t claimPosition(const std::vector<Pass *> &Passes) {
  size_t Position = 0;
  for (size_t I = 0; I < Passes.size() && !Passes[I]->getPassName().contains("Instruction Selection"); ++I)
    if (Passes[I]->getPassKind() == PT_Module && !Passes[I]->getAsImmutablePass())
      Position = I + 1;
  return Position;
}

} // namespace

extern "C" {

// Returns false if the target has no code generator for files.
bool blockmark_generate(TargetMachine *TM, Module *M, const bm::Sink *Sink) {
  const Triple &TT = TM->getTargetTriple();
  // What llc sets and LLVM's C API does not.
  TM->Options.BBAddrMap = TT.isOSBinFormatELF();
  TM->Options.UseInitArray = true;
  TM->Options.EmulatedTLS = TT.hasDefaultEmulatedTLS();
  if (auto Model = M->getCodeModel())
    TM->setCodeModel(*Model);
  if (auto Threshold = M->getLargeDataThreshold())
    TM->setLargeDataThreshold(*Threshold);

  SmallString<0> Object;
  raw_svector_ostream Out(Object);
  Pipeline Collected;
  auto *MMI = new MachineModuleInfoWrapperPass(TM);
  // Some targets can write only assembly.
  auto Type = Sink->OnObject ? CodeGenFileType::ObjectFile : CodeGenFileType::Null;
  if (TM->addPassesToEmitFile(Collected, Out, nullptr, Type, /*DisableVerify=*/true, MMI))
    return false;
  TM->getObjFileLowering()->Initialize(MMI->getMMI().getContext(), *TM);

  // A pipeline ends with the printer and the pass that frees the machine function.
  DenseSet<const Function *> Emptied;
  std::vector<Pass *> &Passes = Collected.Passes;
  bm::addTracers(Passes);
  auto Printer = Passes.insert(Passes.end() - 2, new ReportPass(*Sink, Emptied)) + 1;
  if (!Sink->OnObject) {
    delete *Printer;
    Passes.erase(Printer);
  }
  Passes.insert(Passes.begin() + claimPosition(Passes), new ClaimPass(*Sink, Emptied));

  legacy::PassManager PM;
  PM.add(new TargetLibraryInfoWrapperPass(TT));
  PM.add(new RuntimeLibraryInfoWrapper(TT, TM->Options.ExceptionModel, TM->Options.FloatABIType,
                                       TM->Options.EABIVersion, TM->Options.MCOptions.ABIName));
  for (Pass *P : Passes)
    PM.add(P);
  PM.run(*M);
  if (Sink->OnObject)
    Sink->OnObject(Sink->Context, text(Object));
  return true;
}

bool blockmark_knows_cpu(const TargetMachine *TM) {
  return TM->getMCSubtargetInfo()->isCPUStringValid(TM->getTargetCPU());
}

bool blockmark_is_pic(const Module *M) { return M->getPICLevel() != PICLevel::NotPIC; }

void blockmark_location(const DILocation *At, bm::Location *Out) {
  const DISubprogram *SP = At->getScope()->getSubprogram();
  StringRef Name = SP->getLinkageName().empty() ? SP->getName() : SP->getLinkageName();
  *Out = {At->getLine(), At->getColumn(),          At->getDiscriminator(),
          SP->getLine(), text(At->getDirectory()), text(At->getFilename()),
          text(Name),    SP,                       At->getInlinedAt()};
}

uint64_t blockmark_hash_16_bytes(uint64_t Low, uint64_t High) {
  return hashing::detail::hash_16_bytes(Low, High);
}
}
