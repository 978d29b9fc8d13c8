// The facts that the shim hands over. src/llvm/facts.rs mirrors each struct.

#pragma once

#include <cstddef>
#include <cstdint>

namespace blockmark {

struct Text {
  const char *Data;
  size_t Size;
};

enum class OperandHash : uint32_t { None, Stable, Llvm22 };

enum class OperandKind : uint32_t { Other, Register, Immediate, Function, Variable };

struct Operand {
  uint64_t Hash;
  OperandKind Kind;
  Text Name;
  int64_t Number;
};

struct Instruction {
  uint32_t Opcode;
  Text Name;
  bool Terminator, Call, Return, Branch, Barrier, Indirect, Trap;
  const Operand *Operands;
  size_t OperandCount;
  const void *Location;
};

struct Block {
  uint32_t Id, Number, Size;
  bool LandingPad;
  uint64_t LlvmHash;
  // Both as block numbers.
  const uint32_t *Successors, *Predecessors;
  size_t SuccessorCount, PredecessorCount;
};

struct Location {
  uint32_t Line, Column, Discriminator, DeclLine;
  Text Directory, File, Function;
  const void *Subprogram, *InlinedAt;
};

// A function, then each of its blocks followed by that block's instructions.
struct Sink {
  void *Context;
  OperandHash Operands;
  bool WantsLlvmHash;
  // Whether this thread is to compile the module's function at this position.
  bool (*Claim)(void *, size_t);
  void (*OnFunction)(void *, Text Name, bool Local);
  void (*OnBlock)(void *, const Block *);
  void (*OnInstruction)(void *, const Instruction *);
  // If set, the assembly printer runs too.
  void (*OnObject)(void *, Text);
};

} // namespace blockmark
