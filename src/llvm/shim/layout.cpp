// LLVM's orders for blocks (ext-TSP) and for functions (cache-directed sort).

#include "llvm/ADT/STLExtras.h"
#include "llvm/Transforms/Utils/CodeLayout.h"

using namespace llvm;
using namespace llvm::codelayout;

/// With `CallOffsets`, the nodes are functions. `Order` has room for every node.
extern "C" void blockmark_layout(const uint64_t *Sizes, const uint64_t *Counts, size_t Nodes,
                                 const EdgeCount *Edges, const uint64_t *CallOffsets,
                                 size_t Arcs, uint64_t *Order) {
  ArrayRef<uint64_t> S(Sizes, Nodes), C(Counts, Nodes);
  ArrayRef E(Edges, Arcs);
  llvm::copy(CallOffsets ? computeCacheDirectedLayout(S, C, E, {CallOffsets, Arcs})
                         : computeExtTspLayout(S, C, E),
             Order);
}
