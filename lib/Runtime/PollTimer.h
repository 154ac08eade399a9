// Spaces out a launch's questions to its caller, each of which may have to take Python's lock.

#ifndef BLOCKDSL_RUNTIME_POLL_TIMER_H
#define BLOCKDSL_RUNTIME_POLL_TIMER_H

#include <chrono>
#include <time.h>

namespace blockdsl {

class PollTimer {
public:
  static constexpr std::chrono::milliseconds kPeriod{40};

  /// Whether a period has passed since this last gave true.
  bool isDue() {
    if (now() < due)
      return false;
    due = now() + kPeriod;
    return true;
  }

private:
  /// The coarse clock takes a few nanoseconds to read, so a loop can ask in every iteration.
  static std::chrono::nanoseconds now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::chrono::nanoseconds due = now() + kPeriod;
};

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_POLL_TIMER_H
