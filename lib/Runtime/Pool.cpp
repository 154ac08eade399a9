// Waking a thread takes as long as many a kernel runs. So a thread spins for a moment before it
// sleeps, which LLVM's pool cannot be told to do.

#include "lib/Runtime/Pool.h"

#include "lib/Runtime/OpenMp.h"
#include "lib/Runtime/PollTimer.h"
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <thread>
#include <unistd.h>

namespace blockdsl {
namespace {

/// It does not yield. OpenMP's threads spin for long after each of PyTorch's ops, and one of those
/// would keep the core for a whole time slice.
void spinUntil(llvm::function_ref<bool()> isDone) {
  constexpr std::chrono::microseconds kLongestSpin{200};
  auto end = std::chrono::steady_clock::now() + kLongestSpin;
  while (!isDone() && std::chrono::steady_clock::now() < end)
    continue;
}

struct Job {
  llvm::function_ref<void()> help;
  std::atomic<int> busy{0};
  bool isClosed = false;
};

class Pool {
public:
  /// A forked child has none of its parent's threads, so each process makes a pool of its own. None
  /// is ever destroyed, since its threads run until the process ends.
  static Pool &get() {
    static std::atomic<Pool *> shared;
    Pool *known = shared;
    if (known && known->owner == getpid())
      return *known;
    auto fresh = std::make_unique<Pool>();
    return shared.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  void offer(Job &job, int helpers) {
    std::unique_lock lock(mutex);
    for (; threads < helpers; ++threads)
      std::thread([this] { serve(); }).detach();
    seats.insert(seats.end(), helpers, &job);
    hasSeats = true;
    lock.unlock();
    offered.notify_all();
  }

  void finish(Job &job, llvm::function_ref<void()> whileWaiting) {
    std::unique_lock lock(mutex);
    job.isClosed = true;
    seats.erase(std::remove(seats.begin(), seats.end(), &job), seats.end());
    hasSeats = !seats.empty();
    lock.unlock();
    auto hasEnded = [&] { return job.busy == 0; };
    for (spinUntil(hasEnded); !hasEnded(); whileWaiting()) {
      std::unique_lock waiting(mutex);
      ended.wait_for(waiting, PollTimer::kPeriod, hasEnded);
    }
  }

  /// For a thread that is not the pool's.
  void assist(Job &job) {
    if (std::unique_lock lock(mutex); !job.isClosed)
      work(job, lock);
  }

private:
  void work(Job &job, std::unique_lock<std::mutex> &lock) {
    ++job.busy;
    lock.unlock();
    job.help();
    lock.lock();
    --job.busy;
    lock.unlock();
    ended.notify_all();
  }

  void serve() {
    while (true) {
      spinUntil([&] { return hasSeats.load(); });
      std::unique_lock lock(mutex);
      offered.wait(lock, [&] { return !seats.empty(); });
      Job &job = *seats.front();
      seats.pop_front();
      hasSeats = !seats.empty();
      work(job, lock);
    }
  }

  const pid_t owner = getpid();
  std::mutex mutex;
  std::condition_variable offered, ended;
  /// One entry for each helper that a job could still use, oldest first.
  std::deque<Job *> seats;
  std::atomic<bool> hasSeats{false};
  int threads = 0;
};

} // namespace

void runWithHelpers(int helpers, llvm::function_ref<void()> help, llvm::function_ref<void()> own,
                    llvm::function_ref<void()> whileWaiting) {
  if (helpers == 0)
    return own();
  Job job{help};
  Pool &pool = Pool::get();
  runInTeam([&](int number, int size) {
    if (number > 0)
      return number <= helpers ? pool.assist(job) : void();
    if (int missing = helpers - (size - 1); missing > 0)
      pool.offer(job, missing);
    own();
    pool.finish(job, whileWaiting);
  });
}

} // namespace blockdsl
