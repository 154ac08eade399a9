// Gives Python a module's launch interface and schedule, as a dictionary of builtin attributes.

#include "lib/Analysis/Target.h"
#include "lib/CAPI/Compiler.h"
#include "mlir/CAPI/IR.h"

namespace mlir::block {
namespace {

class Description {
public:
  explicit Description(MLIRContext *context) : b(context) {}
  DictionaryAttr done() const { return fields.getDictionary(b.getContext()); }

  Description &add(StringRef name, Attribute value) {
    fields.set(name, value);
    return *this;
  }
  Description &add(StringRef name, int64_t value) { return add(name, b.getI64IntegerAttr(value)); }
  Description &add(StringRef name, bool value) { return add(name, b.getBoolAttr(value)); }
  Description &add(StringRef name, StringRef value) { return add(name, b.getStringAttr(value)); }

  /// Adds a list, of which a missing one is empty.
  template <typename Record>
  Description &addEach(StringRef name, ArrayAttr records, DictionaryAttr (*describe)(Record)) {
    SmallVector<Attribute> described;
    for (Attribute record : records ? records.getValue() : ArrayRef<Attribute>())
      described.push_back(describe(cast<Record>(record)));
    return add(name, b.getArrayAttr(described));
  }

private:
  Builder b;
  NamedAttrList fields;
};

DictionaryAttr describeTensorMap(TensorMapAttr map) {
  return Description(map.getContext())
      .add("argument", map.getArgument())
      .add("element_bytes", map.getElementBytes())
      .add("swizzle_bytes", map.getSwizzleBytes())
      .add("extents", map.getExtents())
      .add("box", map.getBox())
      .add("strides", map.getStrides())
      .done();
}

DictionaryAttr describeSite(SiteAttr site) {
  return Description(site.getContext())
      .add("kind", site.getKind())
      .add("shape", site.getShape())
      .add("element_bytes", site.getElementBytes())
      .add("argument", site.getArgument())
      .add("location", site.getLocation())
      .done();
}

DictionaryAttr describeChoices(ChoicesAttr choices) {
  return Description(choices.getContext())
      .add("warps", choices.getWarps())
      .add("stages", choices.getStages())
      .add("producers", choices.getProducers())
      .add("blocks", choices.getBlocks())
      .add("registers", choices.getRegisters())
      .add("persistent", choices.getPersistent())
      .add("order", choices.getOrder())
      .add("merge", choices.getMerge())
      .add("iterations", choices.getIterations())
      .add("prefetch", choices.getPrefetch())
      .add("dynamic", choices.getDynamic())
      .add("addends", choices.getAddends())
      .done();
}

DictionaryAttr describeKernel(Operation *module) {
  Description kernel(module->getContext());
  if (ArraysAttr arrays = annotation::arrays.on(module))
    kernel.add("read", arrays.getRead())
        .add("written", arrays.getWritten())
        .add("writes_elsewhere", arrays.getWritesElsewhere());
  if (LaunchAttr launch = annotation::launch.on(module))
    kernel.add("threads", launch.getThreads())
        .add("shared_bytes", launch.getSharedBytes())
        .add("cluster", launch.getCluster())
        .add("persistent", launch.getPersistent())
        .add("waves", launch.getWaves())
        .add("merged", launch.getMerged())
        .add("dynamic", launch.getDynamic())
        .addEach("tensor_maps", launch.getTensorMaps(), describeTensorMap);
  if (HostLaunchAttr launch = annotation::hostLaunch.on(module))
    kernel.add("stack_bytes", launch.getStackBytes())
        .add("in_order", launch.getInOrder())
        .addEach("sites", launch.getSites(), describeSite);
  if (ChoicesAttr choices = annotation::choices.on(module); choices && chipOf(module).isGpu())
    kernel.addEach("choices", ArrayAttr::get(module->getContext(), choices), describeChoices);
  kernel.addEach("alternatives", annotation::alternatives.on(module), describeChoices);
  ScheduleAttr schedule = scheduleOf(module);
  return kernel.add("foreign_pointers", bool(annotation::foreignPointers.on(module)))
      .add("could_multicast", schedule.getCouldMulticast())
      .add("wanted_blocks", schedule.getWantedBlocks())
      .add("moves_registers", schedule.getConsumerRegisters() > 0)
      .add("architecture", chipOf(module).architecture)
      .done();
}

} // namespace
} // namespace mlir::block

MlirAttribute blockdslDescribeKernel(MlirOperation module) {
  return wrap(mlir::block::describeKernel(unwrap(module)));
}
