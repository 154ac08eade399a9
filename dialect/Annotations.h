// Every `block.*` attribute that may stand on a module, an op or an argument, with its type and its
// place. The verifier refuses any other. Block.h includes this file.

#ifndef BLOCKDSL_DIALECT_ANNOTATIONS_H
#define BLOCKDSL_DIALECT_ANNOTATIONS_H

namespace mlir::block {

/// The name of an attribute of type `Attr`, which stands on ops of the kinds `Owners`.
template <typename Attr, typename... Owners>
struct Annotation {
  /// Null if the op does not have it.
  Attr on(Operation *op) const { return op->getAttrOfType<Attr>(name); }
  /// That of the outermost module, which holds the op or is it.
  Attr around(Operation *op) const {
    while (op->getParentOp() && !(isa<ModuleOp>(op) && on(op)))
      op = op->getParentOp();
    return on(op);
  }
  void set(Operation *op, Attr value) const { op->setAttr(name, value); }
  void set(Operation *op) const { set(op, UnitAttr::get(op->getContext())); }
  void remove(Operation *op) const { op->removeAttr(name); }

  StringLiteral name;
};

/// The name of an attribute that stands on arguments of the kernel.
template <typename Attr>
struct ArgumentAnnotation {
  Attr on(FunctionOpInterface kernel, unsigned number) const {
    return kernel.getArgAttrOfType<Attr>(number, name);
  }

  StringLiteral name;
};

namespace annotation {

// What the front end says. The dialect's description explains the promises about arguments.

inline constexpr Annotation<IntegerAttr, ModuleOp> version{"block.version"};
inline constexpr Annotation<IntegerAttr, scf::ForOp> numStages{"block.num_stages"};
inline constexpr ArgumentAnnotation<IntegerAttr> divisibility{"block.divisibility"};
inline constexpr ArgumentAnnotation<UnitAttr> nonnegative{"block.nonnegative"};
inline constexpr ArgumentAnnotation<UnitAttr> positive{"block.positive"};
inline constexpr ArgumentAnnotation<IntegerAttr> equals{"block.equals"};
inline constexpr ArgumentAnnotation<IntegerAttr> overlaps{"block.overlaps"};
inline constexpr ArgumentAnnotation<UnitAttr> large{"block.large"};

// What `block-test-alignment` would like the launcher to say.

inline constexpr ArgumentAnnotation<IntegerAttr> wantedDivisors{"block.wanted_divisors"};

// What a `block.dot` said, once it is a `linalg.contract`.

inline constexpr Annotation<UnitAttr, linalg::ContractOp, linalg::GenericOp, linalg::MatmulOp,
                            linalg::BatchMatmulOp>
    tf32{"block.tf32"};
inline constexpr Annotation<IntegerAttr, linalg::ContractOp> maxImprecise{"block.max_imprecise"};

// The target and the schedule.

inline constexpr Annotation<TargetAttr, ModuleOp> target{"block.target"};
inline constexpr Annotation<ChoicesAttr, ModuleOp> choices{"block.choices"};
/// The `#block.choices` of the plans that came next, for those who want to time them.
inline constexpr Annotation<ArrayAttr, ModuleOp> alternatives{"block.alternatives"};
inline constexpr Annotation<ScheduleAttr, ModuleOp> schedule{"block.schedule"};
inline constexpr Annotation<DotPlanAttr, linalg::ContractOp> dotPlan{"block.dot_plan"};
inline constexpr Annotation<FeedAttr, LoadOp, LoadTileOp> feed{"block.feed"};
inline constexpr Annotation<LoopPlanAttr, scf::ForOp> loopPlan{"block.loop_plan"};
/// Lets a store use TMA, through that many staging buffers for each warp, if its layout suits.
inline constexpr Annotation<IntegerAttr, StoreTileOp> tmaBuffers{"block.tma_buffers"};

// What one pass has built, for later ones to recognise.

/// How many programs of the user's grid each of the kernel's now stands for.
inline constexpr Annotation<IntegerAttr, ModuleOp> merged{"block.merged"};
/// A persistent block's loop over its programs.
inline constexpr Annotation<UnitAttr, scf::ForOp, scf::WhileOp> programs{"block.programs"};
/// One of two loops that share a program's iterations. Its neighbours decide where the first ends,
/// so the order of sums must not depend on that.
inline constexpr Annotation<UnitAttr, scf::ForOp> cut{"block.cut"};
/// Control flow whose narrow elements each keep a register, since packing would wait for loads.
inline constexpr Annotation<UnitAttr, scf::ForOp, scf::IfOp> unpacked{"block.unpacked"};
/// The branch that parts consumers from producers, with the number of threads on each side.
inline constexpr Annotation<DenseI64ArrayAttr, scf::IfOp> roles{"block.roles"};

// The launch interface.

inline constexpr Annotation<ArraysAttr, ModuleOp> arrays{"block.arrays"};
inline constexpr Annotation<LaunchAttr, ModuleOp> launch{"block.launch"};
inline constexpr Annotation<HostLaunchAttr, ModuleOp> hostLaunch{"block.host_launch"};
/// A checked kernel makes pointers of integers, which may lead outside the launch's arrays.
inline constexpr Annotation<UnitAttr, ModuleOp> foreignPointers{"block.foreign_pointers"};

} // namespace annotation
} // namespace mlir::block

#endif // BLOCKDSL_DIALECT_ANNOTATIONS_H
