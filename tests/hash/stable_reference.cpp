// An llc plugin that prints each block's size and its stable instruction hash, worked out with
// LLVM's own functions and none of blockmark's code.
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineStableHash.h"

using namespace llvm;
using hashing::detail::hash_16_bytes;

struct Reference : MachineFunctionPass {
  static inline char ID;
  Reference() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &MF) override {
    for (MachineBasicBlock &MBB : MF) {
      uint64_t H = 0;
      for (MachineInstr &MI : MBB) {
        if (MI.isTerminator() || MI.isMetaInstruction())
          continue;
        H = hash_16_bytes(H, MI.getOpcode());
        for (MachineOperand &MO : MI.operands())
          H = hash_16_bytes(H, stableHashValue(MO));
      }
      outs() << MF.getName() << ' ' << MBB.size() << ' '
             << ((H ^ H >> 16 ^ H >> 32 ^ H >> 48) & 0xffff) << '\n';
    }
    return false;
  }
};

static RegisterPass<Reference> Registration("stable-reference", "");
