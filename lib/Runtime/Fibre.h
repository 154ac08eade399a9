// A function that runs on a stack of its own, and can be left and resumed.

#ifndef BLOCKDSL_RUNTIME_FIBRE_H
#define BLOCKDSL_RUNTIME_FIBRE_H

#include <cstddef>
#include <functional>
#include <ucontext.h>

namespace blockdsl {

class Fibre {
public:
  Fibre() = default;
  Fibre(const Fibre &) = delete;
  ~Fibre();

  /// Arranges for the next `resume` to call `body`, abandoning any earlier one. Returns false if
  /// there is no memory for the stack.
  [[nodiscard]] bool start(size_t stackBytes, std::function<void()> body);
  /// Runs the fibre until it suspends or finishes.
  void resume();
  /// Called from within the fibre.
  void suspend();
  bool finished() const { return !running; }

private:
  static void enter();

  void *stack = nullptr;
  size_t capacity = 0;
  bool running = false;
  std::function<void()> body;
  ucontext_t inside, outside;
};

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_FIBRE_H
