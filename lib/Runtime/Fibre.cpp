// Fibres by `ucontext`, on stacks that are mapped from the system.

#include "lib/Runtime/Fibre.h"

#include <sys/mman.h>

namespace blockdsl {

static thread_local Fibre *resuming;

Fibre::~Fibre() {
  if (stack)
    munmap(stack, capacity);
}

bool Fibre::start(size_t stackBytes, std::function<void()> newBody) {
  if (stackBytes > capacity) {
    void *larger = mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (larger == MAP_FAILED)
      return false;
    if (stack)
      munmap(stack, capacity);
    stack = larger;
    capacity = stackBytes;
  }
  body = std::move(newBody);
  running = true;
  getcontext(&inside);
  inside.uc_stack = {stack, 0, capacity};
  inside.uc_link = &outside;
  makecontext(&inside, enter, 0);
  return true;
}

void Fibre::enter() {
  Fibre *self = resuming;
  self->body();
  self->running = false;
}

void Fibre::resume() {
  resuming = this;
  swapcontext(&outside, &inside);
}

void Fibre::suspend() { swapcontext(&inside, &outside); }

} // namespace blockdsl
