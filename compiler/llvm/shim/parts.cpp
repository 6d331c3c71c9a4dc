// Takes a function with countless loops apart, and puts it together again. For each loop, many of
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

constexpr StringLiteral partAttribute = "trefoil-part";

// A part ends at the first chance after `enoughLoops` to have one way out, and at `mostLoops` anyway.
constexpr unsigned enoughLoops = 8, mostLoops = 32;

// The caller of a part has to repeat its choice among the ways out.
constexpr unsigned widestSwitch = 16;

// Blocks that are entered only through the first.
struct Part {
  SmallVector<BasicBlock *> blocks;
  SmallPtrSet<BasicBlock *, 4> exits;
  unsigned loops = 0;

  bool isFull() const { return loops >= (exits.size() == 1 ? enoughLoops : mostLoops); }
};

struct Partition {
  std::deque<Part> parts;
  DenseMap<const BasicBlock *, Part *> owners;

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

  // The part that all ways into `blocks` come from, if there is one.
  Part *source(ArrayRef<BasicBlock *> blocks) const {
    SmallPtrSet<Part *, 2> sources;
    for (BasicBlock *before : predecessors(blocks.front()))
      if (!is_contained(blocks, before))
        sources.insert(owners.lookup(before));
    return sources.size() == 1 ? *sources.begin() : nullptr;
  }

  void add(ArrayRef<BasicBlock *> blocks, unsigned loops) {
    Part *part = source(blocks);
    // A block that only holds a loop's results stays with it.
    bool holdsResults = blocks.front()->getSinglePredecessor() && !blocks.front()->phis().empty();
    if (!part || (part->isFull() && !holdsResults))
      part = &parts.emplace_back();
    append_range(part->blocks, blocks);
    part->loops += loops;
    part->exits.erase(blocks.front());
    for (BasicBlock *block : blocks)
      owners[block] = part;
    for (BasicBlock *block : blocks)
      for (BasicBlock *next : successors(block))
        if (owners.lookup(next) != part)
          part->exits.insert(next);
  }
};

// The extractor starts a lifetime before the call, which would end one that is still going on.
void dropSharedLifetimes(Function &function, const Partition &partition) {
  for (Instruction &variable : function.getEntryBlock()) {
    SmallVector<Instruction *> marks;
    SmallPtrSet<Part *, 2> parts;
    for (User *user : variable.users())
      if (auto *mark = dyn_cast<LifetimeIntrinsic>(user)) {
        marks.push_back(mark);
        parts.insert(partition.owners.lookup(mark->getParent()));
      }
    if (parts.size() > 1)
      for (Instruction *mark : marks)
        mark->eraseFromParent();
  }
}

// A scope of `restrict` may hold for only one turn of a loop, and a part would be cut off from the
// mark that says so.
void dropAliasScopes(Function &function) {
  for (Instruction &instruction : instructions(function))
    for (unsigned kind : {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias})
      instruction.setMetadata(kind, nullptr);
}

void extract(const Part &part, const CodeExtractorAnalysisCache &cache) {
  SetVector<Value *> inputs, outputs;
  Function *function = CodeExtractor(part.blocks).extractCodeRegion(cache, inputs, outputs);
  if (!function)
    return;
  function->addFnAttr(partAttribute);
  // A loop around a few calls would seem short enough to unroll.
  for (auto kind : {Attribute::NoInline, Attribute::NoDuplicate, Attribute::Convergent})
    function->addFnAttr(kind);
  for (Argument &output : drop_begin(function->args(), function->arg_size() - outputs.size()))
    output.addAttr(Attribute::NoAlias);
}

} // namespace

// Moves runs of loops into functions of their own, if there are countless. Returns whether it did.
extern "C" bool TrefoilSplitIntoParts(Function *function) {
  DominatorTree dominators(*function);
  LoopInfo loops(dominators);
  if (!areCountless(loops, *function))
    return false;
  // A result is handed out where it is computed, which should not be in each turn of a loop.
  for (Loop *loop : loops)
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  Partition partition(*function, loops);
  dropSharedLifetimes(*function, partition);
  dropAliasScopes(*function);
  CodeExtractorAnalysisCache cache(*function);
  for (const Part &part : partition.parts)
    if (part.loops > 0)
      extract(part, cache);
  return true;
}

extern "C" bool TrefoilIsPart(Function *function) { return function->hasFnAttribute(partAttribute); }

// Inlines and erases all parts. Their results are left in variables.
extern "C" void TrefoilJoinParts(Module *module) {
  // Inlining moves the rest of the caller's block, so the last call comes first.
  for (Function &part : make_early_inc_range(reverse(*module))) {
    if (!TrefoilIsPart(&part))
      continue;
    // It would become a scope on each access.
    for (Argument &argument : part.args())
      argument.removeAttr(Attribute::NoAlias);
    for (User *call : make_early_inc_range(part.users())) {
      InlineFunctionInfo info;
      if (!InlineFunction(*cast<CallBase>(call), info).isSuccess())
        report_fatal_error("a part of a function cannot be put back");
    }
    part.eraseFromParent();
  }
}
