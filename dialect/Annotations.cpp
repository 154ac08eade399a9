// Verifies the attributes of Attributes.td, and the names and places of Annotations.h.

#include "dialect/Block.h"

using namespace mlir;
using namespace mlir::block;

using ErrorSource = function_ref<InFlightDiagnostic()>;

static LogicalResult expectWithin(ErrorSource error, StringRef field, int64_t value, int64_t least,
                                  int64_t most) {
  if (value < least || value > most)
    return error() << field << " must be from " << least << " to " << most << ", not " << value;
  return success();
}

template <typename Element>
static bool isListOf(Attribute attribute) {
  auto list = dyn_cast<ArrayAttr>(attribute);
  return list && llvm::all_of(list, llvm::IsaPred<Element>);
}

LogicalResult TargetAttr::verify(ErrorSource error, StringRef chip, int64_t numWarps,
                                 int64_t numStages, bool, bool, int64_t reservedBytes) {
  if (!blockdsl::findChip(chip))
    return error() << "unknown target '" << chip << "': use " << blockdsl::chipNames();
  if (numWarps < 1 || numWarps > blockdsl::kMaxWarps || numStages < 0)
    return error() << "num_warps must be from 1 to 32, and num_stages 0 or more";
  return expectWithin(error, "reserved_bytes", reservedBytes, 0, INT32_MAX);
}

LogicalResult ChoicesAttr::verify(ErrorSource error, int64_t warps, int64_t stages,
                                  int64_t producers, int64_t blocks, int64_t registers,
                                  int64_t persistent, int64_t order, int64_t merge,
                                  int64_t iterations, int64_t prefetch, int64_t dynamic,
                                  int64_t addends) {
  using namespace blockdsl;
  auto isWithin = [&](StringRef name, int64_t value, int64_t least, int64_t most) {
    return value == -1 || succeeded(expectWithin(error, name, value, least, most));
  };
  return success(isWithin("warps", warps, 1, kMaxWarps) &&
                 isWithin("stages", stages, 1, kMaxRingDepth) &&
                 isWithin("producers", producers, 0, 1) &&
                 isWithin("blocks", blocks, 0, kMostResidentBlocks) &&
                 (registers == 0 || isWithin("registers", registers, kFewestRegisters, 1024)) &&
                 isWithin("persistent", persistent, 0, 64) && isWithin("order", order, 1, 64) &&
                 isWithin("merge", merge, 1, 1024) && isWithin("iterations", iterations, 1, 16) &&
                 isWithin("prefetch", prefetch, 0, kMostRegisters) &&
                 isWithin("dynamic", dynamic, 0, 1) && isWithin("addends", addends, 0, 1));
}

LogicalResult ScheduleAttr::verify(ErrorSource error, int64_t warps, int64_t producerWarps,
                                   bool persistent, bool, int64_t consumerRegisters,
                                   int64_t producerRegisters, bool, bool, int64_t residentBlocks,
                                   int64_t wantedBlocks, int64_t, int64_t, int64_t waves,
                                   int64_t order, int64_t maxRegisters, bool dynamic, bool,
                                   int64_t growth) {
  using namespace blockdsl;
  if (failed(expectWithin(error, "warps", warps, 1, kMaxWarps)) ||
      failed(expectWithin(error, "producer_warps", producerWarps, 0,
                          std::min(kWarpsInGroup, kMaxWarps - warps))))
    return failure();
  int64_t threads = (warps + producerWarps) * kWarpSize;
  int64_t mostBlocks = kRegistersPerMultiprocessor / kFewestRegisters / threads;
  if (failed(expectWithin(error, "resident_blocks", residentBlocks, 0, mostBlocks)) ||
      failed(expectWithin(error, "wanted_blocks", wantedBlocks, 0, mostBlocks)))
    return failure();
  if (failed(expectWithin(error, "waves", waves, 0, 64)) ||
      failed(expectWithin(error, "order", order, 1, 64)) ||
      failed(expectWithin(error, "growth", growth, -1, 1)) ||
      (maxRegisters && failed(expectWithin(error, "max_registers", maxRegisters, kFewestRegisters,
                                           kMostRegisters - 1))))
    return failure();
  if (!persistent && (waves > 0 || order > 1))
    return error() << "only a persistent kernel has waves or an order";
  if (dynamic && (!persistent || waves > 0 || producerWarps == 0))
    return error() << "a dynamic kernel must be persistent, with producer warps and no waves";
  if (maxRegisters && consumerRegisters)
    return error() << "max_registers rules out handing registers over";
  if (consumerRegisters == 0 && producerRegisters == 0)
    return success();
  if (warps % kWarpsInGroup != 0 || producerWarps != kWarpsInGroup)
    return error() << "only whole warpgroups can hand over registers";
  for (int64_t count : {consumerRegisters, producerRegisters})
    if (count % kRegisterGranule != 0 || count < kFewestRegisters || count > kMostRegisters)
      return error() << "consumer_registers and producer_registers must be multiples of 8, from "
                     << kFewestRegisters << " to " << kMostRegisters;
  return success();
}

LogicalResult DotPlanAttr::verify(ErrorSource error, MmaKind kind, DenseI64ArrayAttr warps, bool,
                                  bool lhsInRegisters, bool rhsInRegisters, int64_t columns) {
  for (int64_t count : warps.asArrayRef())
    if (failed(expectWithin(error, "each count of warps", count, 1, blockdsl::kMaxWarps)))
      return failure();
  if (lhsInRegisters && kind == MmaKind::FMA)
    return error() << "FMA reads both operands from shared memory";
  if (rhsInRegisters && kind != MmaKind::Warp)
    return error() << "only mma.sync takes its right operand from registers";
  if (columns != 64 && columns != 128 && columns != 256)
    return error() << "columns must be 64, 128 or 256";
  return success();
}

LogicalResult FeedAttr::verify(ErrorSource error, int64_t ring, RingKind kind, int64_t depth,
                               bool multicast) {
  if (multicast && kind != RingKind::TMA)
    return error() << "only TMA can multicast";
  if (failed(expectWithin(error, "ring", ring, 0, INT32_MAX)))
    return failure();
  return expectWithin(error, "depth", depth, kind == RingKind::Inline ? 2 : 1, kMaxRingDepth);
}

LogicalResult TensorMapAttr::verify(ErrorSource error, int64_t argument, int64_t, int64_t,
                                    DenseI64ArrayAttr extents, DenseI64ArrayAttr box,
                                    ArrayAttr strides) {
  if (argument < 0 || extents.size() != box.size() || int64_t(strides.size()) + 1 != box.size() ||
      !llvm::all_of(strides, isListOf<DenseI64ArrayAttr>))
    return error() << "expected an argument, an extent and a box for each dimension, and a "
                      "polynomial for the stride of each but the first";
  return success();
}

LogicalResult LaunchAttr::verify(ErrorSource error, int64_t threads, int64_t sharedBytes,
                                 int64_t cluster, bool, ArrayAttr tensorMaps, int64_t waves,
                                 int64_t merged, bool) {
  if (tensorMaps && !isListOf<TensorMapAttr>(tensorMaps))
    return error() << "tensor_maps must be a list of #block.tensor_map";
  if (threads % blockdsl::kWarpSize != 0 || sharedBytes < 0)
    return error() << "expected whole warps of threads, and shared_bytes of 0 or more";
  return failure(failed(expectWithin(error, "threads", threads, blockdsl::kWarpSize,
                                     blockdsl::kMaxWarps * blockdsl::kWarpSize)) ||
                 failed(expectWithin(error, "cluster", cluster, 1, 2)) ||
                 failed(expectWithin(error, "waves", waves, 0, 64)) ||
                 failed(expectWithin(error, "merged", merged, 1, 1024)));
}

LogicalResult HostLaunchAttr::verify(ErrorSource error, int64_t stackBytes, ArrayAttr sites, bool) {
  if (sites && !isListOf<SiteAttr>(sites))
    return error() << "sites must be a list of #block.site";
  return expectWithin(error, "stack_bytes", stackBytes, 0, INT64_MAX);
}

template <typename Attr>
static LogicalResult verifyType(Operation *op, NamedAttribute given) {
  auto integer = dyn_cast<IntegerAttr>(given.getValue());
  if (!isa<Attr>(given.getValue()) || (integer && !integer.getType().isSignlessInteger()))
    return op->emitError() << given.getName() << " cannot be " << given.getValue();
  return success();
}

template <typename Attr, typename... Owners>
static LogicalResult verify(Annotation<Attr, Owners...>, Operation *op, NamedAttribute given) {
  if (!isa<Owners...>(op))
    return op->emitError() << given.getName() << " cannot stand on " << op->getName();
  return verifyType<Attr>(op, given);
}

template <typename Attr>
static LogicalResult verify(ArgumentAnnotation<Attr>, Operation *op, NamedAttribute given) {
  return verifyType<Attr>(op, given);
}

/// Verifies an attribute as whichever of `known` has its name.
template <typename... Annotations>
static LogicalResult verifyAsOneOf(Operation *op, NamedAttribute given, Annotations... known) {
  std::optional<LogicalResult> result;
  ((given.getName() == known.name ? (void)(result = verify(known, op, given)) : void()), ...);
  if (result)
    return *result;
  auto distance = [&](StringRef name) { return name.edit_distance(given.getName()); };
  StringRef nearest = std::min({StringRef(known.name)...},
                               [&](StringRef a, StringRef b) { return distance(a) < distance(b); });
  return op->emitError() << "unknown attribute " << given.getName() << "; the nearest is \""
                         << nearest << "\"";
}

LogicalResult BlockDialect::verifyOperationAttribute(Operation *op, NamedAttribute given) {
  using namespace annotation;
  if (failed(verifyAsOneOf(op, given, version, numStages, tf32, maxImprecise, target, choices,
                           alternatives, merged, schedule, dotPlan, feed, loopPlan, tmaBuffers,
                           programs, cut, unpacked, roles, arrays, launch, hostLaunch,
                           foreignPointers)))
    return failure();
  if (given.getName() == roles.name && roles.on(op).size() != 2)
    return op->emitError("block.roles needs two counts of threads");
  if (given.getName() == alternatives.name && !isListOf<ChoicesAttr>(given.getValue()))
    return op->emitError("block.alternatives must be a list of #block.choices");
  if (given.getName() == merged.name)
    return expectWithin([&] { return op->emitError(); }, merged.name,
                        merged.on(op).getValue().getLimitedValue(INT64_MAX), 1, 1024);
  if (given.getName() == tmaBuffers.name)
    return expectWithin([&] { return op->emitError(); }, tmaBuffers.name,
                        tmaBuffers.on(op).getValue().getLimitedValue(INT64_MAX), 1, 8);
  return success();
}

LogicalResult BlockDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                                     NamedAttribute given) {
  using namespace annotation;
  return verifyAsOneOf(op, given, divisibility, nonnegative, positive, equals, overlaps, large,
                       wantedDivisors);
}

LogicalResult BlockDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                                        NamedAttribute given) {
  return op->emitError() << given.getName() << " cannot stand on a result";
}
