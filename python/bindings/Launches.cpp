// The warm path of a launch. Python specialises the first launch with each kind of arguments, and
// leaves a shortcut here for the launches that are like it.

#include "mlir/Bindings/Python/Nanobind.h"
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <string_view>

namespace nb = nanobind;
using namespace nb::literals;

namespace {

using Extents = std::array<uint32_t, 3>;
using Words = std::vector<uint64_t>;

/// A kernel that the CUDA driver has loaded.
struct GpuFunction {
  /// The driver's CUlaunchConfig.
  struct Config {
    Extents grid, block;
    uint32_t sharedBytes;
    uintptr_t stream;
    void *attributes = nullptr;
    uint32_t attributeCount = 0;
  };
  static constexpr size_t kSlotBytes = 8, kTensorMapBytes = 128;

  /// `parameters` holds the slots, and then the tensor maps. Returns the driver's status.
  int start(Extents grid, uintptr_t stream, const void *parameters, size_t bytes) const {
    std::vector<const char *> pointers;
    pointers.reserve(bytes / kSlotBytes);
    for (size_t at = 0; at < bytes; at += pointers.size() <= slots ? kSlotBytes : kTensorMapBytes)
      pointers.push_back(static_cast<const char *>(parameters) + at);
    Config config{grid, {threads, 1, 1}, sharedBytes, stream};
    auto launch = reinterpret_cast<int (*)(Config *, uintptr_t, void *, void *)>(cuLaunchKernelEx);
    nb::gil_scoped_release unlocked;
    return launch(&config, handle, pointers.data(), nullptr);
  }

  uintptr_t cuLaunchKernelEx, handle;
  uint32_t threads, sharedBytes;
  size_t slots;
};

/// What it takes to start a kernel whose parameters and grid are just those of the launch.
struct DirectStart {
  GpuFunction function;
  nb::object kernel, currentStream;
};

/// The grid, unless it is empty, unusual or wrong.
std::optional<Extents> readGrid(nb::handle grid) {
  if (!PyTuple_CheckExact(grid.ptr()) || size_t(PyTuple_GET_SIZE(grid.ptr()) - 1) > 2)
    return std::nullopt;
  Extents extents{1, 1, 1};
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(grid.ptr()); ++axis)
    if (!nb::try_cast(nb::handle(PyTuple_GET_ITEM(grid.ptr(), axis)), extents[axis], false) ||
        extents[axis] < 1 || extents[axis] > (axis == 0 ? INT32_MAX : UINT16_MAX))
      return std::nullopt;
  return extents;
}

template <typename Float>
uint64_t bitsOf(Float value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

nb::handle intern(const char *name) { return PyUnicode_InternFromString(name); }

/// One launch's arguments. Launches with equal keys run the same compiled kernel.
class Reading {
public:
  Reading(size_t arguments) {
    key.reserve(3 * arguments + 8);
    values.reserve(arguments);
  }

  void addConstant(nb::handle value) {
    int64_t number;
    if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, number))
      key.insert(key.end(), {kInteger, uint64_t(number)});
    else if (PyFloat_CheckExact(value.ptr()))
      key.insert(key.end(), {kFloat, bitsOf(PyFloat_AS_DOUBLE(value.ptr()))});
    else
      key.push_back(reinterpret_cast<uintptr_t>(value.ptr()));
  }

  void addScalar(nb::handle value) {
    int64_t number;
    if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, number)) {
      uint64_t facts = (number == 1) | (number % 16 == 0) << 1 | (number < 0) << 2 |
                       (number == int32_t(number)) << 3;
      key.insert(key.end(), {kInteger, facts});
      values.push_back(number);
    } else if (PyFloat_CheckExact(value.ptr())) {
      key.push_back(kFloat);
      values.push_back(bitsOf(float(PyFloat_AS_DOUBLE(value.ptr()))));
    } else {
      addConstant(value);
      values.push_back(value.is(Py_True));
    }
  }

  void addTensor(nb::handle tensor) {
    static nb::handle dataPtr = intern("data_ptr"), dtype = intern("dtype"),
                      isCuda = intern("is_cuda"), isCpu = intern("is_cpu"),
                      getDevice = intern("get_device");
    auto address = nb::cast<uint64_t>(tensor.attr(dataPtr)());
    int64_t device = tensor.attr(isCuda).is(Py_True)  ? nb::cast<int64_t>(tensor.attr(getDevice)())
                     : tensor.attr(isCpu).is(Py_True) ? -1
                                                      : -2;
    // torch has one object for each of its types.
    key.insert(key.end(), {kTensor, reinterpret_cast<uintptr_t>(nb::getattr(tensor, dtype).ptr()),
                           uint64_t(2 * device + (address % 16 == 0))});
    values.push_back(address);
  }

  Words key;
  /// What the kernel may receive for each run-time argument.
  Words values;

private:
  /// Any other word that starts an argument is an object's address.
  enum : uint64_t { kInteger, kFloat, kTensor };
};

class Shortcuts {
public:
  explicit Shortcuts(std::vector<bool> isConstant) : isConstant(std::move(isConstant)) {}

  /// The kernel that ran, or None if there is no shortcut.
  nb::object launch(nb::handle grid, nb::handle digest, nb::dict options, nb::tuple arguments) {
    const char *check = std::getenv("BLOCKDSL_CHECK");
    if (known.empty() || (check && std::string_view(check) == "1"))
      return nb::none();
    std::optional<Reading> reading = read(digest, options, arguments);
    auto found = reading ? known.find(reading->key) : known.end();
    if (found == known.end())
      return nb::none();
    // Another thread may replace the entry whenever Python runs.
    std::shared_ptr<Shortcut> shortcut = found->second;
    Words &slots = reading->key;
    slots.clear();
    for (size_t source : shortcut->sources)
      slots.push_back(reading->values[source]);
    size_t bytes = slots.size() * GpuFunction::kSlotBytes;
    if (const auto &direct = shortcut->direct)
      if (std::optional<Extents> extents = readGrid(grid))
        if (direct->function.start(*extents, nb::cast<uintptr_t>(direct->currentStream()),
                                   slots.data(), bytes) == 0)
          return direct->kernel;
    return shortcut->launcher(grid, nb::bytes(slots.data(), bytes));
  }

  /// `sources` has, for each slot, the number of its argument among the run-time ones. `kept` holds
  /// the objects that are known by their addresses.
  void add(nb::handle digest, nb::dict options, nb::tuple arguments, nb::tuple tensorTypes,
           nb::object kept, std::vector<size_t> sources, nb::object launcher,
           std::optional<DirectStart> direct) {
    constexpr size_t kMostShortcuts = 4096;
    this->tensorTypes = tensorTypes;
    if (known.size() >= kMostShortcuts)
      std::exchange(known, {});
    if (std::optional<Reading> reading = read(digest, options, arguments))
      known.emplace(reading->key,
                    std::make_shared<Shortcut>(Shortcut{sources, launcher, kept, direct}));
  }

  /// Launchers lead back to the kernel that owns this, so the garbage collector has to see them.
  static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self))
      return 0;
    for (auto &entry : nb::inst_ptr<Shortcuts>(self)->known)
      Py_VISIT(entry.second->launcher.ptr());
    return 0;
  }
  static int clear(PyObject *self) {
    std::exchange(nb::inst_ptr<Shortcuts>(self)->known, {});
    return 0;
  }

private:
  struct Shortcut {
    std::vector<size_t> sources;
    nb::object launcher, kept;
    std::optional<DirectStart> direct;
  };

  bool isTensor(nb::handle value) const {
    for (nb::handle type : tensorTypes)
      if (value.type().is(type))
        return true;
    return false;
  }

  std::optional<Reading> read(nb::handle digest, nb::dict options, nb::tuple arguments) const try {
    Reading reading(isConstant.size());
    reading.addConstant(digest);
    for (size_t number = 0; number < isConstant.size(); ++number) {
      nb::handle value = arguments[number];
      if (isConstant[number])
        reading.addConstant(value);
      else if (isTensor(value))
        reading.addTensor(value);
      else
        reading.addScalar(value);
    }
    for (auto [name, value] : options) {
      reading.addConstant(name);
      reading.addConstant(value);
    }
    return reading;
  } catch (nb::python_error &error) {
    // A tensor without storage, which Python explains.
    if (!error.matches(PyExc_RuntimeError))
      throw;
    return std::nullopt;
  }

  std::vector<bool> isConstant;
  nb::tuple tensorTypes;
  std::map<Words, std::shared_ptr<Shortcut>> known;
};

} // namespace

void bindLaunches(nb::module_ m) {
  nb::class_<GpuFunction>(m, "GpuFunction")
      .def(nb::init<uintptr_t, uintptr_t, uint32_t, uint32_t, size_t>(), "launch"_a, "handle"_a,
           "threads"_a, "shared_bytes"_a, "slots"_a)
      .def("start",
           [](const GpuFunction &function, Extents grid, uintptr_t stream, nb::bytes parameters) {
             return function.start(grid, stream, parameters.data(), parameters.size());
           });
  nb::class_<DirectStart>(m, "DirectStart").def(nb::init<GpuFunction, nb::object, nb::object>());

  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void *>(Shortcuts::traverse)},
                                {Py_tp_clear, reinterpret_cast<void *>(Shortcuts::clear)},
                                {0, nullptr}};
  nb::class_<Shortcuts>(m, "Shortcuts", nb::type_slots(slots))
      .def(nb::init<std::vector<bool>>())
      .def("launch", &Shortcuts::launch, nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("add", &Shortcuts::add, "digest"_a, "options"_a, "arguments"_a, "tensor_types"_a,
           "kept"_a, "sources"_a, "launcher"_a, "direct"_a.none());
}
