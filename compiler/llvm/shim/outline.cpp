// Takes a function with too many loops apart, and puts it together again. For each loop, many of
// LLVM's passes visit all that comes before or after it in its function.

#include "loops.h"

#include <deque>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace {

constexpr StringLiteral outlinedAttribute = "trefoil-outlined";

// A region ends at the first chance after `enoughLoops` to have one way out, and at `mostLoops` anyway.
constexpr unsigned enoughLoops = 8, mostLoops = 32;

// The caller of a region has to repeat its choice among the ways out.
constexpr unsigned widestSwitch = 16;

// Blocks that are entered only through the first.
struct Region {
  SmallVector<BasicBlock *> blocks;
  SmallPtrSet<BasicBlock *, 4> exits;
  unsigned loops = 0;

  bool isFull() const { return loops >= (exits.size() == 1 ? enoughLoops : mostLoops); }
};

struct Partition {
  std::deque<Region> regions;
  DenseMap<const BasicBlock *, Region *> owners;

  Partition(Function &function, LoopInfo &loops) {
    for (BasicBlock *block : ReversePostOrderTraversal(&function)) {
      if (owners.contains(block))
        continue;
      Loop *loop = loops.isLoopHeader(block) ? loops.getLoopFor(block) : nullptr;
      unsigned nest = loop ? loop->getLoopsInPreorder().size() : 0;
      if (loop && nest <= mostLoops)
        add(loop->getBlocks(), nest);
      else if (!block->isEntryBlock() && !succ_empty(block) && succ_size(block) <= widestSwitch)
        add(block, 0);
    }
  }

  // The region that all ways into `blocks` come from, if there is one.
  Region *source(ArrayRef<BasicBlock *> blocks) const {
    SmallPtrSet<Region *, 2> sources;
    for (BasicBlock *before : predecessors(blocks.front()))
      if (!is_contained(blocks, before))
        sources.insert(owners.lookup(before));
    return sources.size() == 1 ? *sources.begin() : nullptr;
  }

  void add(ArrayRef<BasicBlock *> blocks, unsigned loops) {
    Region *region = source(blocks);
    // A block that only holds a loop's results stays with it.
    bool holdsResults = blocks.front()->getSinglePredecessor() && !blocks.front()->phis().empty();
    if (!region || (region->isFull() && !holdsResults))
      region = &regions.emplace_back();
    append_range(region->blocks, blocks);
    region->loops += loops;
    region->exits.erase(blocks.front());
    for (BasicBlock *block : blocks)
      owners[block] = region;
    for (BasicBlock *block : blocks)
      for (BasicBlock *next : successors(block))
        if (owners.lookup(next) != region)
          region->exits.insert(next);
  }
};

// The extractor starts a lifetime before the call, which would end one that is still going on.
void dropSharedLifetimes(Function &function, const Partition &partition) {
  for (Instruction &variable : function.getEntryBlock()) {
    SmallVector<Instruction *> marks;
    SmallPtrSet<Region *, 2> regions;
    for (User *user : variable.users())
      if (auto *mark = dyn_cast<LifetimeIntrinsic>(user)) {
        marks.push_back(mark);
        regions.insert(partition.owners.lookup(mark->getParent()));
      }
    if (regions.size() > 1)
      for (Instruction *mark : marks)
        mark->eraseFromParent();
  }
}

// A scope of `restrict` may hold for only one turn of a loop, and a region would be cut off from the
// mark that says so.
void dropAliasScopes(Function &function) {
  for (Instruction &instruction : instructions(function))
    for (unsigned kind : {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias})
      instruction.setMetadata(kind, nullptr);
}

void extract(const Region &region, const CodeExtractorAnalysisCache &cache) {
  SetVector<Value *> inputs, outputs;
  Function *function = CodeExtractor(region.blocks).extractCodeRegion(cache, inputs, outputs);
  if (!function)
    return;
  function->addFnAttr(outlinedAttribute);
  // A loop around a few calls would seem short enough to unroll.
  for (auto kind : {Attribute::NoInline, Attribute::NoDuplicate, Attribute::Convergent})
    function->addFnAttr(kind);
  for (Argument &output : drop_begin(function->args(), function->arg_size() - outputs.size()))
    output.addAttr(Attribute::NoAlias);
}

} // namespace

// Moves runs of loops into functions of their own, if their number is over a threshold.
// Returns whether it did.
extern "C" bool TrefoilOutlineLoops(Function *function) {
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  if (!hasTooManyLoops(loops, *function))
    return false;
  // A result is handed out where it is computed, which should not be in each turn of a loop.
  for (Loop *loop : loops)
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  Partition partition(*function, loops);
  dropSharedLifetimes(*function, partition);
  dropAliasScopes(*function);
  CodeExtractorAnalysisCache cache(*function);
  for (const Region &region : partition.regions)
    if (region.loops > 0)
      extract(region, cache);
  return true;
}

extern "C" bool TrefoilIsOutlined(Function *function) { return function->hasFnAttribute(outlinedAttribute); }

// Inlines and erases all regions. Their results are left in variables.
extern "C" void TrefoilInlineOutlined(Module *module) {
  // Inlining moves the rest of the caller's block, so the last call comes first.
  for (Function &region : make_early_inc_range(reverse(*module))) {
    if (!TrefoilIsOutlined(&region))
      continue;
    // It would become a scope on each access.
    for (Argument &argument : region.args())
      argument.removeAttr(Attribute::NoAlias);
    for (User *call : make_early_inc_range(region.users())) {
      InlineFunctionInfo info;
      if (!InlineFunction(*cast<CallBase>(call), info).isSuccess())
        report_fatal_error("a region of a function cannot be put back");
    }
    region.eraseFromParent();
  }
}
