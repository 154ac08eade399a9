// The warm path of a launch. Python specialises the first launch with each kind of arguments, and
// leaves a shortcut here for the launches that are like it.

#include "mlir/Bindings/Python/Nanobind.h"
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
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
    static thread_local std::vector<const char *> pointers;
    pointers.clear();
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
  nb::object kernel;
  int32_t device;
};

/// DLPack's DLTensor.
struct DlTensor {
  uint64_t data;
  /// Its type and its number.
  uint64_t device;
  int32_t rank;
  uint32_t element;
  const int64_t *shape, *strides;
  uint64_t byteOffset;
};

/// DLPack's DLPackExchangeAPI, through which torch describes a tensor without running Python. Each
/// function returns 0, or sets a Python exception.
struct DlExchange {
  static constexpr int32_t kCuda = 2;
  uint32_t majorVersion, minorVersion;
  void *unused[4];
  int (*describe)(PyObject *tensor, DlTensor *result);
  int (*currentStream)(int32_t deviceType, int32_t device, uintptr_t *result);
};

bool readInteger(PyObject *object, int64_t &number) {
  int overflows = !PyLong_CheckExact(object);
  if (!overflows)
    number = PyLong_AsLongLongAndOverflow(object, &overflows);
  return !overflows;
}

/// The grid, unless it is empty, unusual or wrong.
std::optional<Extents> readGrid(nb::handle grid) {
  if (!PyTuple_CheckExact(grid.ptr()) || size_t(PyTuple_GET_SIZE(grid.ptr()) - 1) > 2)
    return std::nullopt;
  Extents extents{1, 1, 1};
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(grid.ptr()); ++axis) {
    int64_t extent;
    if (!readInteger(PyTuple_GET_ITEM(grid.ptr(), axis), extent) || extent < 1 ||
        extent > (axis == 0 ? INT32_MAX : UINT16_MAX))
      return std::nullopt;
    extents[axis] = extent;
  }
  return extents;
}

template <typename Float>
uint64_t bitsOf(Float value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

/// One launch's arguments. Launches with equal keys run the same compiled kernel.
class Reading {
public:
  void addConstant(nb::handle value) {
    int64_t number;
    if (readInteger(value.ptr(), number))
      add(kInteger, number);
    else if (PyFloat_CheckExact(value.ptr()))
      add(kFloat, bitsOf(PyFloat_AS_DOUBLE(value.ptr())));
    else
      add(reinterpret_cast<uintptr_t>(value.ptr()));
  }

  void addOption(nb::handle name, nb::handle value) {
    add(kOption);
    addConstant(name);
    addConstant(value);
  }

  void addScalar(nb::handle value) {
    int64_t number;
    if (readInteger(value.ptr(), number)) {
      uint64_t facts = (number == 1) | (number % 16 == 0) << 1 | (number < 0) << 2 |
                       (number == int32_t(number)) << 3;
      add(kInteger, facts);
      values.push_back(number);
    } else if (PyFloat_CheckExact(value.ptr())) {
      add(kFloat);
      values.push_back(bitsOf(float(PyFloat_AS_DOUBLE(value.ptr()))));
    } else {
      addConstant(value);
      values.push_back(value.is(Py_True));
    }
  }

  void addTensor(const DlTensor &tensor) {
    uint64_t address = tensor.data + tensor.byteOffset;
    add(kTensor, tensor.device, uint64_t(tensor.element) << 1 | (address % 16 == 0));
    values.push_back(address);
  }

  /// In the order of the parameters.
  std::vector<PyObject *> arguments;
  Words key;
  /// What the kernel may receive for each run-time argument.
  Words values;

private:
  /// Any other word that starts an argument is an object's address.
  enum : uint64_t { kInteger, kFloat, kTensor, kOption };

  template <typename... Word>
  void add(Word... words) {
    (key.push_back(words), ...);
  }
};

/// A launch's arguments as Python passes them: the grid, those by position, then the keywords'.
struct Call {
  PyObject *const *values;
  Py_ssize_t positional;
  PyObject *keywords;

  Py_ssize_t keywordCount() const { return keywords ? PyTuple_GET_SIZE(keywords) : 0; }
  PyObject *name(Py_ssize_t keyword) const { return PyTuple_GET_ITEM(keywords, keyword); }
  PyObject *value(Py_ssize_t keyword) const { return values[positional + keyword]; }
};

class Shortcuts {
public:
  /// A name, whether it is a compile-time parameter, and its default. That of a parameter that has
  /// none is an object that no shortcut is made for.
  using Parameter = std::tuple<nb::str, bool, nb::object>;

  Shortcuts(std::vector<Parameter> parameters, size_t mostPositional, nb::object general)
      : parameters(std::move(parameters)), mostPositional(mostPositional), general(general) {}

  /// The kernel's launch function. Without a shortcut, it passes the call on to `general`.
  static PyObject *launch(PyObject *self, PyObject *const *values, Py_ssize_t positional,
                          PyObject *keywords) try {
    Shortcuts &shortcuts = *nb::inst_ptr<Shortcuts>(self);
    if (nb::object kernel = shortcuts.take({values, positional, keywords}))
      return kernel.release().ptr();
    return PyObject_Vectorcall(shortcuts.general.ptr(), values, positional, keywords);
  } catch (nb::python_error &error) {
    error.restore();
    return nullptr;
  }

  /// Shortcuts hold only while each function in `bindings` returns the object that it is paired
  /// with.
  void depend(nb::tuple bindings, std::array<nb::handle, 2> tensorTypes, nb::capsule exchange) {
    nb::object last = std::exchange(this->bindings, bindings);
    this->tensorTypes = tensorTypes;
    torch = static_cast<const DlExchange *>(exchange.data());
    constexpr size_t kMostShortcuts = 4096;
    if (!bindings.is(last) || known.size() >= kMostShortcuts)
      std::exchange(known, {});
  }

  /// `sources` has, for each slot, the number of its argument among the run-time ones. `kept` holds
  /// the objects that are known by their addresses.
  void add(nb::tuple arguments, nb::dict options, nb::object kept, std::vector<size_t> sources,
           nb::object launcher, std::optional<DirectStart> direct) {
    Reading reading;
    for (auto [name, value] : options)
      reading.addOption(name, value);
    reading.arguments.assign(&PyTuple_GET_ITEM(arguments.ptr(), 0),
                             &PyTuple_GET_ITEM(arguments.ptr(), 0) + arguments.size());
    if (torch->majorVersion == 1 && torch->describe && read(reading))
      known.emplace(reading.key,
                    std::make_shared<Shortcut>(Shortcut{sources, launcher, kept, direct}));
  }

  /// These objects lead back to the kernel that owns this, so the garbage collector has to see
  /// them.
  static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self))
      return 0;
    Shortcuts &shortcuts = *nb::inst_ptr<Shortcuts>(self);
    Py_VISIT(shortcuts.general.ptr());
    Py_VISIT(shortcuts.bindings.ptr());
    for (const Parameter &parameter : shortcuts.parameters)
      Py_VISIT(std::get<2>(parameter).ptr());
    for (auto &entry : shortcuts.known)
      Py_VISIT(entry.second->launcher.ptr());
    return 0;
  }

private:
  struct Shortcut {
    std::vector<size_t> sources;
    nb::object launcher, kept;
    std::optional<DirectStart> direct;
  };

  /// The kernel that ran, or null if there is no shortcut.
  nb::object take(const Call &call) {
    const char *check = std::getenv("BLOCKDSL_CHECK");
    if (known.empty() || (check && std::string_view(check) == "1") || !bindingsHold())
      return {};
    // Calling the grid may start another launch on this thread, so only a plain one shares a
    // buffer.
    static thread_local Reading shared;
    Reading own;
    nb::object grid = nb::borrow(call.values[0]);
    bool isFunction = PyCallable_Check(grid.ptr());
    Reading &reading = isFunction ? own : shared;
    auto found = bind(call, reading) && read(reading) ? known.find(reading.key) : known.end();
    if (found == known.end())
      return {};
    // Another thread may drop the entry whenever Python runs.
    std::shared_ptr<Shortcut> shortcut = found->second;
    if (isFunction)
      grid = grid(byName(call, reading));

    Words &slots = reading.key;
    slots.clear();
    for (size_t source : shortcut->sources)
      slots.push_back(reading.values[source]);
    size_t bytes = slots.size() * GpuFunction::kSlotBytes;
    const std::optional<DirectStart> &direct = shortcut->direct;
    if (std::optional<Extents> extents = direct ? readGrid(grid) : std::nullopt) {
      uintptr_t stream;
      if (torch->currentStream(DlExchange::kCuda, direct->device, &stream) != 0)
        throw nb::python_error();
      if (direct->function.start(*extents, stream, slots.data(), bytes) == 0)
        return direct->kernel;
    }
    return shortcut->launcher(grid, nb::bytes(slots.data(), bytes));
  }

  bool bindingsHold() const {
    nb::object pairs = bindings;
    for (Py_ssize_t number = 0; number < PyTuple_GET_SIZE(pairs.ptr()); ++number) {
      PyObject *pair = PyTuple_GET_ITEM(pairs.ptr(), number);
      if (!nb::handle(PyTuple_GET_ITEM(pair, 0))().is(PyTuple_GET_ITEM(pair, 1)))
        return false;
    }
    return true;
  }

  /// Starts a reading. A keyword that is not one of the remaining parameters' own name objects
  /// counts as an option, so a mistaken call matches no shortcut.
  bool bind(const Call &call, Reading &reading) const {
    size_t given = call.positional - 1;
    if (given > mostPositional)
      return false;
    reading.key.clear();
    reading.values.clear();
    reading.arguments.assign(call.values + 1, call.values + call.positional);
    for (size_t number = given; number < parameters.size(); ++number)
      reading.arguments.push_back(std::get<2>(parameters[number]).ptr());
    for (Py_ssize_t keyword = 0; keyword < call.keywordCount(); ++keyword) {
      size_t number = given;
      while (number < parameters.size() && !std::get<0>(parameters[number]).is(call.name(keyword)))
        ++number;
      if (number < parameters.size())
        reading.arguments[number] = call.value(keyword);
      else
        reading.addOption(call.name(keyword), call.value(keyword));
    }
    return true;
  }

  /// Fails on a tensor that Python must explain.
  bool read(Reading &reading) const {
    for (size_t number = 0; number < parameters.size(); ++number) {
      nb::handle value = reading.arguments[number];
      if (std::get<bool>(parameters[number])) {
        reading.addConstant(value);
      } else if (!value.type().is(tensorTypes[0]) && !value.type().is(tensorTypes[1])) {
        reading.addScalar(value);
      } else if (DlTensor tensor; torch->describe(value.ptr(), &tensor) == 0) {
        reading.addTensor(tensor);
      } else {
        PyErr_Clear();
        return false;
      }
    }
    return true;
  }

  nb::dict byName(const Call &call, const Reading &reading) const {
    nb::dict named;
    for (size_t number = 0; number < parameters.size(); ++number)
      named[std::get<0>(parameters[number])] = nb::handle(reading.arguments[number]);
    for (Py_ssize_t keyword = 0; keyword < call.keywordCount(); ++keyword)
      named[nb::handle(call.name(keyword))] = nb::handle(call.value(keyword));
    return named;
  }

  std::vector<Parameter> parameters;
  size_t mostPositional;
  nb::object general, bindings;
  std::array<nb::handle, 2> tensorTypes;
  const DlExchange *torch = nullptr;
  std::map<Words, std::shared_ptr<Shortcut>> known;
};

} // namespace

/// `kernel[grid]`: the launch function with its first argument given.
static PyObject *onGrid(PyObject *launch, PyObject *grid) { return PyMethod_New(launch, grid); }

void bindLaunches(nb::module_ m) {
  nb::class_<GpuFunction>(m, "GpuFunction")
      .def(nb::init<uintptr_t, uintptr_t, uint32_t, uint32_t, size_t>(), "launch"_a, "handle"_a,
           "threads"_a, "shared_bytes"_a, "slots"_a)
      .def("start",
           [](const GpuFunction &function, Extents grid, uintptr_t stream, nb::bytes parameters) {
             return function.start(grid, stream, parameters.data(), parameters.size());
           });
  nb::class_<DirectStart>(m, "DirectStart").def(nb::init<GpuFunction, nb::object, int32_t>());

  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void *>(Shortcuts::traverse)},
                                {0, nullptr}};
  // Plain C functions, because nanobind's dispatch would be a tenth of a launch.
  static PyMethodDef launch{
      "launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(Shortcuts::launch)),
      METH_FASTCALL | METH_KEYWORDS, nullptr};
  static PyMethodDef index{"on_grid", onGrid, METH_O, nullptr};
  m.def("make_indexer",
        [](nb::handle launch) { return nb::steal(PyCFunction_New(&index, launch.ptr())); });
  nb::class_<Shortcuts>(m, "Shortcuts", nb::type_slots(slots))
      .def(nb::init<std::vector<Shortcuts::Parameter>, size_t, nb::object>())
      .def_prop_ro("launch",
                   [](nb::handle self) { return nb::steal(PyCFunction_New(&launch, self.ptr())); })
      .def("depend", &Shortcuts::depend)
      .def("add", &Shortcuts::add, "arguments"_a, "options"_a, "kept"_a, "sources"_a, "launcher"_a,
           "direct"_a.none());
}
